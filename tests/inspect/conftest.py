import json
import sqlite3
from contextlib import closing
from typing import NamedTuple

import pytest
from support.redis_server import RedisServer

import fetchonce
from fetchonce.cli.main import main


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "redis"])
def location(request, cache, monkeypatch):
    """An empty cache of each kind, which clients and commands use by default."""
    if request.param == "sqlite":
        return str(cache)
    server = request.getfixturevalue("shared_redis")
    server.client.flushall()
    monkeypatch.setenv("FETCHONCE_CACHE", server.url)
    return server.url


@pytest.fixture
def client(location):
    with fetchonce.Client() as client:
        yield client


@pytest.fixture
def elsewhere(tmp_path):
    """A colleague's offline client, with an empty cache."""
    with fetchonce.Client(cache=tmp_path / "elsewhere", offline=True) as client:
        yield client


@pytest.fixture
def site(origin):
    """A server whose every page is its own target."""
    origin.fallback = lambda asked: asked.target
    return origin


@pytest.fixture
def damage(location, request):
    """Changes the last byte of an entry's record."""

    def change(key):
        if location.startswith("redis://"):
            server, name = request.getfixturevalue("shared_redis").client, f"fetchonce:entry:{key}"
            value = server.get(name)
            server.set(name, value[:-1] + bytes([value[-1] ^ 1]))
            return
        with closing(sqlite3.connect(f"{location}/fetchonce.db")) as database, database:
            where = ("WHERE key = ?", bytes.fromhex(key))
            ((value,),) = database.execute(f"SELECT record FROM entries {where[0]}", where[1:])
            changed = value[:-1] + bytes([value[-1] ^ 1])
            database.execute(f"UPDATE entries SET record = ? {where[0]}", (changed, where[1]))

    return change


class Ran(NamedTuple):
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


@pytest.fixture
def run(capsysbinary):
    """Runs a command in this process."""

    def run_command(*arguments):
        capsysbinary.readouterr()
        status = main(list(map(str, arguments)))
        out, err = capsysbinary.readouterr()
        return Ran(status, out, err.decode())

    return run_command
