"""`fetchonce run`, as a whole process."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import jsonschema
import pytest
import yaml
from support.origin import Answer
from support.processes import COMMAND, command, wait_until

from fetchonce import pipeline

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments):
    return command("run", *arguments, text=True)


@pytest.fixture(scope="module")
def schema():
    return json.loads(run("--schema").stdout)


def test_a_failure_exits_with_1_and_the_next_run_tries_only_that(project, api, seed):
    api.sequence("/2", Answer(b"", 500), {})
    path = project.write(seed(id=[1, 2]), {"uri": api.url("/{id}")})
    failed = run(path)
    assert failed.returncode == 1
    assert "2 downloaded, 1 failed" in failed.stdout and "error.log" in failed.stdout
    assert f"failed: {api.url('/2')}: the server answered 500" in failed.stderr
    again = run("--config", path)
    assert again.returncode == 0 and "1 downloaded, 2 existing" in again.stdout
    assert api.targets[3:] == ["/2"]


@pytest.mark.parametrize("arguments", [[], ["missing.json"], ["job.json", "--concurrency", "0"]])
def test_bad_usage_exits_with_2(project, api, arguments):
    project.write({"uri": api.url()})
    done = run(*arguments)
    assert done.returncode == 2
    assert done.stderr.startswith("fetchonce: ") and done.stderr.count("\n") == 1


def test_a_dry_run_counts_what_is_known_and_touches_nothing(project, api, seed):
    pages = {"uri": api.url("/t?p={page}"), "pageCount": 59}
    path = project.write(seed(id=[1, 2, 3]), pages, {"uri": api.url("/{id}")}, callRatePerMin=30)
    lines = run(path, "--dry-run").stdout.splitlines()
    assert lines[2:4] == [f"2. GET {pages['uri']}", "   59 requests"]
    assert "depending on {id}" in lines[5]
    assert lines[-1] == "At least 60 requests, which at 30 a minute will take 2 min or more."
    assert (os.listdir(), api.count()) == ([path], 0)
    project.run(seed(id=[1, 2, 3]))
    assert run(path, "--dry-run").stdout.splitlines()[-1].startswith("62 requests")


@pytest.mark.parametrize("name", ["new.json", "new.yaml"])
def test_a_starter_config_runs_and_overwrites_nothing(project, api, schema, name):
    assert run("--generateConfig", name).returncode == 0
    path = project.folder / name
    text = path.read_text().replace("https://example.org", api.url(""))
    path.write_text(text.replace(": 60", ": 0"))
    jsonschema.validate(yaml.safe_load(text), schema)
    assert run("--generateConfig", name).returncode == 2
    api.fallback = lambda asked: {"results": [{"id": 1}]}
    assert pipeline.run(path).downloaded == 4


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_leaves_whole_files_and_goes_on(project, api, stop, status):
    release = threading.Event()

    def stalling():
        yield b"[1,"
        release.wait(60)
        yield b"2]"

    api.route("/3", lambda asked: Answer(stalling()))
    path = project.write({"uri": api.url("/{page}"), "output": "{page}.txt", "pageCount": 12})
    with subprocess.Popen([*COMMAND, "run", path], stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(list(project.data.glob("*.txt"))) == 11 and api.count("/3"))
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    (project.data / ".fetchonce-killed.part").write_text("[1,")
    release.set()
    assert pipeline.run(path).downloaded == 1
    assert len(project.files) == 12 and project.files["3.txt"] == b"[1,2]"


def test_a_terminal_shows_progress_with_an_eta(project, api):
    path = project.write({"uri": api.url("/{page}"), "pageCount": 500}, callRatePerMin=600)
    screen, terminal = os.openpty()
    with subprocess.Popen([*COMMAND, "run", path], stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"ETA" not in shown:
            shown += os.read(screen, 1000)
        process.kill()
    os.close(screen)
    assert b"[1/1] " in shown and b" of 500" in shown


def stand_in(origin, schema, name, site):
    """An example, aimed at a local server and freed of its rate."""
    text = (EXAMPLES / name).read_text(encoding="utf-8")
    assert site in text
    config = yaml.safe_load(text.replace(site, origin.url("")))
    jsonschema.validate(config, schema)
    return config | {"callRatePerMin": 0, "dataPath": "data"}


def test_the_pokeapi_example(project, origin, schema):
    def index(asked):
        is_first = "offset" not in asked.query
        name, number = ("normal", 1) if is_first else ("fighting", 2)
        return {
            "next": origin.url("/api/v2/type/?offset=1&limit=1") if is_first else None,
            "results": [{"name": name, "url": origin.url(f"/api/v2/type/{number}/")}],
        }

    origin.route("/api/v2/type/", index)
    for number, name in enumerate(["normal", "fighting"], 1):
        origin.serve(
            f"/api/v2/type/{number}/", {"name": name, "generation": {"name": "generation-i"}}
        )
    origin.serve("/api/v2/generation/generation-i/", {"name": "generation-i"})
    assert pipeline.run(stand_in(origin, schema, "pokeapi.json", "https://pokeapi.co")).ok
    assert list(project.files) == [
        "generations/generation-i.json",
        "index_1.json",
        "index_2.json",
        "types/fighting.json",
        "types/normal.json",
    ]


def test_the_github_example(project, origin, schema, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-a-real-token")
    second = origin.serve("/organizations/1/repos", [{"name": "b", "archived": True}])
    first = [{"name": "a", "archived": False, "owner": {"login": "pallets"}}]
    origin.serve("/orgs/pallets/repos", first, headers={"Link": f'<{second}?page=2>; rel="next"'})
    origin.serve("/repos/pallets/a/releases", [])
    assert pipeline.run(stand_in(origin, schema, "github.yaml", "https://api.github.com")).ok
    assert list(project.files) == ["releases/pallets/a_1.json", "repos_1.json", "repos_2.json"]
    assert {asked.headers["Authorization"] for asked in origin.requests} == {
        "Bearer not-a-real-token"
    }
