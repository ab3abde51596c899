"""The commands as whole processes, on a terminal and in a pipe."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from support.origin import Answer
from support.processes import COMMAND, command

import fetchonce
from fetchonce.core.headers import Headers
from fetchonce.store import Entry, open_store

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\x08\x7f"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""}
    shown = b""
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=settings):
        os.close(theirs)
        with suppress(OSError):
            while piece := os.read(ours, 65536):
                shown += piece
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


@pytest.fixture
def hostile_url(origin):
    headers = {"X-Note": HOSTILE, "Content-Type": "text/plain; charset=utf-8"}
    origin.sequence("/", *(Answer(f"{n}{HOSTILE}\r\u202e", 200, headers) for n in (1, 2)))
    url = origin.url("/?%1B%5B2J%07=\x1b[2J")
    for _ in range(2):
        fetchonce.fetch(url, refresh=True)
    return url


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_webs_control_characters_never_reach_a_terminal(hostile_url, origin, flags):
    for arguments, sign in (
        (["ls"], "%1B"),
        (["show", hostile_url], "title"),
        (["show", hostile_url, "--body"], "title"),
        (["diff", hostile_url], "title"),
        (["why", origin.url()], "[2J"),
    ):
        shown = on_terminal(*arguments, *flags)
        assert sign in shown
        assert not CONTROLS.search(re.sub(r"\x1b\[\d+m", "", shown))


def test_a_pipe_gets_plain_text_and_a_terminal_colour(hostile_url):
    assert "\x1b[32m+2" in on_terminal("diff", hostile_url)
    assert not CONTROLS.search(command("diff", hostile_url).stdout.decode())


def test_an_output_that_takes_only_ascii(origin):
    url = origin.sequence("/", "é", "世界")
    for _ in range(2):
        fetchonce.fetch(url, refresh=True)
    done = command("diff", url, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (1, b"")


def test_ls_stops_quietly_when_its_reader_does(cache):
    page = ("", 200, "", Headers(), b"", 1e9)
    entries = [Entry(n.to_bytes(32), "GET", f"http://h/{n}", *page) for n in range(6000)]
    open_store(cache).catalog.add([(entry, None) for entry in entries])
    assert len({entry.url for entry in fetchonce.Client().cache.ls()}) == 6000
    with subprocess.Popen([*COMMAND, "ls"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as ls:
        assert ls.stdout.readline().endswith(b"http://h/5999\n")
        ls.stdout.close()
        assert (ls.stderr.read(), ls.wait()) == (b"", 0)


def test_diff_keeps_its_status_when_its_output_fails(origin, tmp_path):
    url = origin.sequence("/", "a\n" * 100_000, "b\n" * 100_000)
    for _ in range(2):
        fetchonce.fetch(url, refresh=True)
    arguments = [*COMMAND, "diff", url]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as diff:
        diff.stdout.readline()
        diff.stdout.close()
        assert (diff.stderr.read(), diff.wait()) == (b"", 1)
    (tmp_path / "out").touch()
    with open(tmp_path / "out") as read_only:
        assert subprocess.run(arguments, stdout=read_only, stderr=subprocess.PIPE).returncode == 2
