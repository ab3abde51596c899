import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import threading

import pytest
from support.origin import Answer, Origin
from support.processes import COMMAND, wait_until
from support.redis_server import new_redis, redis_server  # noqa: F401

HEARTBEATS = "fetchonce:cluster:__heartbeats__"
ITEMS, SITES, PAGES = 60, 8, 4


class Web:
    """An API and some sites. Their second halves can be held back, to stop a job midway."""

    def __init__(self):
        self.origin = Origin()
        self.origin.fallback = self._answer
        self.gate = threading.Event()
        self.held = set()

    def reset(self):
        self.origin.requests.clear()
        self.origin.routes.clear()
        self.held = set()
        self.gate.set()

    def _answer(self, asked):
        host, (kind, _, number) = asked.headers["Host"].split(".")[0], asked.path[1:].partition("/")
        if kind == "list":
            return {"items": [{"id": number} for number in range(ITEMS)]}
        if kind == "item":
            self._hold("run", int(number) >= ITEMS // 2)
            return {"id": number, "name": "é" * int(number)}
        if kind not in ("", "page"):
            return Answer(b"", 404)
        self._hold("words", number == "2" and int(host[1:]) >= SITES // 2)
        links = "".join(f'<a href="/page/{page}">chapter</a> ' for page in range(1, PAGES))
        text = f"{'lantern ' * int(host[1:])} harbour{'abcd'[int(number or 0)]} größe"
        return Answer(f"<p>{text}</p>{links}", headers={"Content-Type": "text/html; charset=utf-8"})

    def _hold(self, command, is_late):
        if is_late and not self.gate.is_set():
            self.held.add(command)
            self.gate.wait()

    def config(self, **settings):
        first = {"uri": self.origin.url("/list"), "output": "list.json"}
        first["extractCollection"] = [{"name": "id", "path": "$.items[*].id"}]
        second = {"uri": self.origin.url("/item/{id}"), "output": "item-{id}.json"}
        return {"dataPath": "data", "callRatePerMin": 0, "items": [first, second], **settings}

    @property
    def sites(self):
        return [self.origin.url(host=f"s{number}.localhost") for number in range(SITES)]


class Program:
    """A `fetchonce` command in the background, with a process group of its own."""

    def __init__(self, line, folder, env):
        self.folder = folder
        self._log = folder.with_suffix(".log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, line)),
                cwd=folder,
                env=os.environ | env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def said(self):
        return self._log.read_text()

    def signal(self, number):
        """To all its processes, as from a terminal, or when the machine fails."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()

    def ends(self, status=0):
        """Gives what it has written, by file or table."""
        assert self.process.wait(120) == status, self.said
        assert "Traceback" not in self.said
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.folder)): _content(path) for path in files}


def _content(path):
    if path.suffix != ".db":
        return path.read_bytes()
    with contextlib.closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


class Machines:
    """Starts workers and commands, each with a folder and a cache folder of its own."""

    def __init__(self, root, web, redis=None):
        self.root, self.web, self.redis = root, web, redis
        self.programs = []

    def start(self, name, *arguments, env=None, line=COMMAND):
        folder = self.root / name
        folder.mkdir(exist_ok=True)
        env = {"FETCHONCE_CACHE": str(self.root / f"{name}-cache"), **(env or {})}
        self.programs.append(Program([*line, *arguments], folder, env))
        return self.programs[-1]

    def workers(self, count, *flags, **details):
        """Gives them once they have joined. `{number}` in a flag differs for each."""
        before, first = self.members(), len(self.programs)
        for number in range(first, first + count):
            own = [str(flag).format(number=number) for flag in ("--processes", 1, *flags)]
            self.start(f"worker-{number}", "worker", self.redis.url, *own, **details)
        wait_until(lambda: len(self.members() - before) >= count)
        return self.programs[first:]

    def members(self):
        names = self.redis.client.zrange(HEARTBEATS, 0, -1)
        return {name for name in names if not name.startswith(b"asking")}

    def run(self, *flags, config=None, name="run", **details):
        path = self.root / f"{name}.json"
        path.write_text(json.dumps(config or self.web.config()))
        return self.start(name, "run", path, *self._cluster, *flags, **details)

    def words(self, *flags, **details):
        flags = ("--render", "never", *self._cluster, *flags)
        return self.start("words", "words", *self.web.sites, *flags, **details)

    @property
    def _cluster(self):
        return ("--cluster", self.redis.url) if self.redis else ()

    def both(self):
        return [self.run(), self.words()]

    def both_midway(self):
        """Both commands, which cannot finish until the web's gate is set."""
        self.web.gate.clear()
        commands = self.both()
        wait_until(lambda: self.web.held == {"run", "words"})
        return commands

    def traces(self):
        """The keys of jobs in Redis."""
        return [name for name in self.redis.names() if ":cluster:" in name and name != HEARTBEATS]

    def stop(self):
        for program in self.programs:
            program.kill()


@pytest.fixture(scope="session")
def _one_web():
    web = Web()
    yield web
    web.origin.stop()


@pytest.fixture(scope="session")
def local_output(_one_web, tmp_path_factory):
    """What `run` and `words` write without a cluster."""
    _one_web.reset()
    machines = Machines(tmp_path_factory.mktemp("local"), _one_web)
    files, words = (command.ends() for command in machines.both())
    assert len(files) == ITEMS + 1 and words["words.csv"].count(b"harbour") >= PAGES
    return [files, words]


@pytest.fixture
def web(_one_web, local_output):
    _one_web.reset()
    yield _one_web
    _one_web.gate.set()


@pytest.fixture
def cluster(tmp_path, web, redis_server):  # noqa: F811
    machines = Machines(tmp_path, web, redis_server)
    yield machines
    machines.stop()
