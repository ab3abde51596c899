"""The wheel has the whole package, and works alone in a clean environment."""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(600)


def pip(*arguments):
    command = [sys.executable, "-m", "pip", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The folder of programs of an environment that has the wheel, with no extra."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=os.name != "nt")
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    pip("--python", folder, "install", wheel)
    return programs


@pytest.fixture
def run(programs, tmp_path):
    return lambda name, *arguments: subprocess.run(
        [programs / name, *arguments], cwd=tmp_path, capture_output=True, text=True
    )


def test_it_has_every_file_of_the_package(wheel):
    source = ROOT / "src"
    files = {
        path.relative_to(source).as_posix()
        for path in (source / "fetchonce").rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files


def test_a_page_is_fetched_again_with_its_server_stopped(run, origin):
    url = origin.serve("/page", b"hello")
    first = run("fetchonce", "get", url)
    origin.stop()
    second = run("fetchonce", "get", url)
    assert (first.stdout, second.stdout) == ("hello", "hello")
    assert (first.stderr[:5], second.stderr[:4]) == ("miss:", "hit:")


@pytest.mark.parametrize("command", [["demo", "--fast"], ["stats"], ["completion", "bash"]])
def test_a_command_needs_no_extra(run, command):
    done = run("fetchonce", *command)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["requests", "httpx", "httpx2", "aiohttp", "scrapy", "crawlee"])
def test_an_integration_names_its_extra(run, name):
    done = run("python", "-c", f"import fetchonce.integrations.{name}")
    assert "MissingExtra" in done.stderr
    assert f"fetchonce[{name}]" in done.stderr


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("pipeline", ["run", "config.yaml"]),
        ("words", ["words", "http://{server}"]),
        ("render", ["get", "http://{server}", "--render"]),
        ("redis", ["get", "http://{server}", "--cache", "redis://{server}"]),
        ("cluster", ["worker", "redis://{server}"]),
    ],
)
def test_a_command_names_its_extra(run, origin, tmp_path, extra, command):
    (tmp_path / "config.yaml").write_text("items: []")
    done = run("fetchonce", *(word.format(server=f"127.0.0.1:{origin.port}") for word in command))
    assert done.returncode == 2
    assert f"fetchonce[{extra}]" in done.stderr
    assert "Traceback" not in done.stderr
