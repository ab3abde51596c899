import asyncio
import logging
import time

import pytest
from support.redis_server import RedisServer, new_redis, redis_server  # noqa: F401

import fetchonce
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Entry
from fetchonce.store.keyvalue import KeyValueStore
from fetchonce.store.registry import open_store


class DictBackend(dict):
    def set(self, name, value, seconds):
        self[name] = value

    def delete(self, name):
        self.pop(name, None)


@pytest.fixture(scope="session")
def _one_redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


@pytest.fixture
def empty_redis(_one_redis):
    """For a test that neither stops its Redis nor changes its settings."""
    _one_redis.client.flushall()
    return _one_redis


@pytest.fixture
def new_store(request, cache):
    """Opens a store of a kind. A second one of that kind is another's way into the same cache."""
    opened, backend = [], DictBackend()

    def open_kind(kind):
        if kind == "key-value":
            return KeyValueStore(backend, str(cache))
        if kind == "sqlite":
            opened.append(open_store(cache))
        else:
            url = request.getfixturevalue("empty_redis").url
            # A URL of its own, for a store that remembers nothing of another test.
            opened.append(open_store(f"{url}?socket_timeout=30.{time.monotonic_ns()}"))
        return opened[-1]

    yield open_kind
    for store in opened:
        store.close()


@pytest.fixture(params=["sqlite", "redis", "key-value"])
def store(request, new_store):
    return new_store(request.param)


@pytest.fixture(params=["sqlite", "redis"])
def full_store(request, new_store):
    """A store that can also list and collect what it holds."""
    return new_store(request.param)


@pytest.fixture
def entry():
    def make(resource=1, family=0, variant=0, *, body=b"body", age=0.0, **fields):
        key = resource.to_bytes(8) + bytes(4) + family.to_bytes(12) + variant.to_bytes(8)
        usual = {
            "method": "GET",
            "url": f"http://site.localhost/{resource}",
            "traits": "",
            "status": 200,
            "reason": "OK",
            "headers": Headers.of([("Content-Type", "text/plain")]),
            "fetched_at": time.time() - age,
        }
        return Entry(key, payload=body, **usual | fields)

    return make


@pytest.fixture(params=["blocking", "asyncio"])
def fetch(request):
    if request.param == "blocking":
        yield fetchonce.fetch
    else:
        with asyncio.Runner() as runner:
            yield lambda url, **options: runner.run(fetchonce.afetch(url, **options))


@pytest.fixture
def warnings(caplog):
    return lambda: [
        record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING
    ]
