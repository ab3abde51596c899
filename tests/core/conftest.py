import asyncio

import pytest

import fetchonce


class _Blocking:
    """An `AsyncClient` behind blocking calls, so that one test runs through both drivers."""

    def __init__(self, runner, **options):
        self._runner = runner
        self._client = fetchonce.AsyncClient(**options)

    @property
    def cookies(self):
        return self._client.cookies

    def fetch(self, *arguments, **options):
        return self._runner.run(self._client.fetch(*arguments, **options))

    def download(self, *arguments, **options):
        return self._runner.run(self._client.download(*arguments, **options))

    def fetch_many(self, *arguments, **options):
        async def gather():
            return [result async for result in self._client.fetch_many(*arguments, **options)]

        return self._runner.run(gather())

    def close(self):
        self._runner.run(self._client.aclose())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


@pytest.fixture(params=["blocking", "asyncio"])
def runner(request):
    if request.param == "blocking":
        yield None
    else:
        with asyncio.Runner() as runner:
            yield runner


@pytest.fixture
def new_client(runner):
    if runner is None:
        return fetchonce.Client
    return lambda **options: _Blocking(runner, **options)


@pytest.fixture
def fetch(runner):
    if runner is None:
        return fetchonce.fetch
    return lambda *arguments, **options: runner.run(fetchonce.afetch(*arguments, **options))


@pytest.fixture
def stored_bytes(cache):
    return lambda: b"".join(path.read_bytes() for path in cache.rglob("*") if path.is_file())
