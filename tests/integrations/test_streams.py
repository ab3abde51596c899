"""Streams, large bodies and WebSockets pass through, and no stump is stored."""

import asyncio
import gzip
import random
import threading
import zlib

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from support.libraries import new_tool
from support.origin import HANG_UP, Answer

import fetchonce
from fetchonce.integrations.bridge import watchdog

BODY = random.Random(1).randbytes(10_000)


@pytest.fixture
def go_on():
    event = threading.Event()
    yield event
    event.set()


def halting(go_on, headers, first=b"first"):
    """A handler that sends the rest of its body only once `go_on` is set."""

    def body():
        yield first
        assert go_on.wait(60)
        yield b"rest"

    return lambda asked: Answer(body(), 200, headers)


@pytest.mark.parametrize("kind", ["text/event-stream", "application/x-ndjson"])
async def test_a_stream_is_not_held_back(any_way, origin, go_on, kind):
    url = origin.route("/", halting(go_on, {"Content-Type": kind}))
    async with any_way.open() as client:
        async with client.stream(url) as (_, chunks):
            assert await anext(chunks) == b"first"
            go_on.set()
            assert [chunk async for chunk in chunks] == [b"rest"]
        assert await client.read(url) == b"firstrest"
    assert origin.count() == (2 if kind == "text/event-stream" else 1)


async def test_compressed_events_come_one_by_one(tool, origin, go_on):
    packer = zlib.compressobj(wbits=31)
    first = packer.compress(b"data: 1\n\n") + packer.flush(zlib.Z_SYNC_FLUSH)
    headers = {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}
    url = origin.route("/", halting(go_on, headers, first))
    async with tool.open() as client, client.stream(url) as (_, chunks):
        assert await anext(chunks) == b"data: 1\n\n"


async def test_an_abandoned_stream_is_not_stored(any_way, origin, go_on):
    url = origin.route("/", halting(go_on, {"Content-Length": 9}))
    async with any_way.open() as client:
        async with client.stream(url, 5) as (_, chunks):
            assert await anext(chunks) == b"first"
        go_on.set()
        seen = await client.get(url)
    assert (seen.content, seen.cache_status) == (b"firstrest", "miss")


async def test_a_stream_left_open_does_not_keep_others_waiting(tool, origin, go_on, monkeypatch):
    monkeypatch.setattr(watchdog, "PATIENCE_SECONDS", 0.05)
    url = origin.route("/", halting(go_on, {}))
    async with tool.open() as client, client.stream(url) as (_, chunks):
        assert await anext(chunks) == b"first"
        origin.serve("/", "second")
        assert (await asyncio.wait_for(fetchonce.afetch(url, timeout=600), 30)).text == "second"


async def test_a_stream_that_was_cut_off_is_fetched_again(tool, origin):
    url = origin.sequence("/", Answer(BODY[:4000], 200, {"Content-Length": 10_000}), BODY)
    async with tool.open() as client:
        with pytest.raises(tool.error):
            await client.read(url)
        assert [await client.read(url), await client.read(url)] == [BODY, BODY]
    assert origin.count() == 2


async def test_a_body_is_stored_without_a_read_past_its_end(tool, origin):
    url = origin.serve("/", BODY)
    async with tool.open() as client, client.stream(url, len(BODY), raw=True) as (_, chunks):
        assert await anext(chunks) == BODY
    assert fetchonce.fetch(url).from_cache


async def test_raw_is_decoded_on_a_miss_and_on_hits(tool, origin):
    url = origin.serve("/", gzip.compress(BODY), headers={"Content-Encoding": "gzip"})
    async with tool.open() as client:
        for _ in range(3):
            async with client.stream(url, 777, raw=True) as (response, chunks):
                assert b"".join([chunk async for chunk in chunks]) == BODY
                assert "content-encoding" not in response.headers
                assert response.headers.get("content-length") in (None, "10000")
    assert origin.count() == 1


async def test_bodies_around_the_limit(tool, origin):
    choose, limit = random.Random(2), 100_000
    async with tool.open(max_body=limit) as client:
        for number in range(16):
            body = choose.randbytes(choose.choice([0, 1, limit, limit + 1, 3 * limit]))
            headers = choose.choice([{}, {"Content-Encoding": "gzip"}])
            sent = gzip.compress(body) if headers else body
            if choose.random() < 0.5:
                step = choose.randrange(500, 90_000)
                sent = tuple(sent[start : start + step] for start in range(0, len(sent), step))
            url = origin.serve(f"/{number}", sent, headers=headers)
            for streams in choose.sample([True, False], 2):
                assert (
                    await client.read(url) if streams else (await client.get(url)).content
                ) == body
            assert origin.count(f"/{number}") == (1 if len(body) <= limit else 2), number


async def test_a_stored_body_over_the_limit_is_no_error(tool, origin):
    fetchonce.fetch(url := origin.serve("/", BODY))
    assert (await tool.once(url, max_body=10)).content == BODY


@pytest.fixture(scope="module")
def bomb():
    return gzip.compress(bytes(2**20)) * 160


@pytest.mark.parametrize("name", ["requests", "httpx2-async"])
async def test_a_bomb_is_refused_unless_it_is_streamed(origin, bomb, name):
    url = origin.serve("/", bomb, headers={"Content-Encoding": "gzip"})
    async with new_tool(name).open() as client:
        with pytest.raises(fetchonce.BodyTooLarge, match="read it as a stream"):
            await client.get(url)
        async with client.stream(url, 2**20) as (_, chunks):
            assert sum([len(chunk) async for chunk in chunks]) == 160 * 2**20


@pytest.mark.parametrize("way", ["client", "install"])
async def test_websockets(way):
    async def echo(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            await socket.send_str(message.data.upper())
        return socket

    application = web.Application()
    application.router.add_get("/", echo)
    async with TestServer(application) as server, new_tool("aiohttp", way).open() as client:
        for url in (server.make_url("/"), server.make_url("/").with_scheme("ws")):
            async with client.client.ws_connect(url) as socket:
                await socket.send_str("hello")
                assert await socket.receive_str() == "HELLO"


@pytest.mark.parametrize("name", ["httpx", "httpx2"])
async def test_an_upgraded_connection_is_handed_over(origin, name):
    def upgrade(asked):
        asked.connection.sendall(b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
        asked.connection.sendall(asked.connection.recv(5).upper())
        return HANG_UP

    headers = {"Connection": "upgrade", "Upgrade": "echo"}
    async with new_tool(name).open() as opened:
        with opened.client.stream("GET", origin.route("/", upgrade), headers=headers) as response:
            connection = response.extensions["network_stream"]
            connection.write(b"hello")
            assert connection.read(5) == b"HELLO"
