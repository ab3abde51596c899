import json
import os
import re
import signal
import subprocess

from support.processes import COMMAND, command

import fetchonce
from fetchonce.cli import demo
from fetchonce.cli.main import main

EXPECTED = [
    ("miss", None, [200], 1),
    ("hit", False, [], 1),
    ("miss", True, [200], 2),
    ("revalidated", False, [304], 3),
    ("miss", True, [200], 4),
    ("miss", True, [200], 5),
]


def outcomes(output):
    facts = ("cache_status", "changed", "server_statuses", "server_requests")
    return [tuple(phase[fact] for fact in facts) for phase in json.loads(output)]


def test_the_tour_tells_each_phase_in_plain_text_and_leaves_nothing(cache, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    done = command("demo", "--fast", text=True, env=os.environ | {"TMPDIR": str(scratch)})
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"^Phase (\d) of 6", done.stdout, re.MULTILINE) == list("123456")
    assert re.findall(r"HTML: +(?:the )?(\w+)", done.stdout) == [
        "different" if changed else "same" for _, changed, _, _ in EXPECTED[1:]
    ]
    assert re.findall(r"(\d) in all", done.stdout) == list("112345")
    assert all(line.isprintable() and len(line) < 80 for line in done.stdout.splitlines())
    assert (cache.exists(), list(scratch.iterdir())) == (False, [])


def test_the_environment_does_not_disturb_it(origin):
    disturbing = {"FETCHONCE_OFFLINE": "1", "FETCHONCE_TTL": "0", "http_proxy": origin.url()}
    done = command("demo", "--fast", "--json", env=os.environ | disturbing)
    assert (outcomes(done.stdout), origin.count()) == (EXPECTED, 0)


def test_real_pauses_bring_the_same_outcomes_in_under_a_minute(clock, monkeypatch, capsys):
    pauses = []
    monkeypatch.setattr(demo, "_wait", lambda pause: clock.advance(pause) or pauses.append(pause))
    monkeypatch.setenv("no_proxy", "*")
    assert main(["demo", "--json"]) == 0
    assert outcomes(capsys.readouterr().out) == EXPECTED
    assert 0 < sum(pauses) < 50


def test_a_cache_of_your_own_is_left_without_the_page(tmp_path):
    done = command("demo", "--fast", "--json", "--cache", tmp_path / "own")
    assert outcomes(done.stdout) == EXPECTED
    assert (tmp_path / "own").exists()
    assert list(fetchonce.Client(cache=tmp_path / "own").cache.ls()) == []


def test_ctrl_c_ends_it_cleanly(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "demo"], env=env, **pipes) as tour:
        next(line for line in tour.stdout if "Server:" in line)
        tour.send_signal(signal.SIGINT)
        assert (tour.wait(), tour.stderr.read()) == (130, "fetchonce: interrupted\n")
    assert list(tmp_path.iterdir()) == []
