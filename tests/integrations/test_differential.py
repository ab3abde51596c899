"""The same scenarios on each library: without the cache, on a cold one, and on a warm one.

A scenario gives what its calling code could tell, and all three runs must agree on that.
"""

import gzip
import json
import random
import zlib

import brotli
import pytest
import zstandard
from support.libraries import new_tool
from support.origin import Answer, redirect

LINES = b"".join(
    b"%d %s\n" % (n, random.Random(n).randbytes(20).hex().encode()) for n in range(4000)
)
CODINGS = {
    "gzip": gzip.compress(LINES),
    "deflate": zlib.compress(LINES),
    "br": brotli.compress(LINES, quality=1),
    "zstd": zstandard.compress(LINES),
}
SCENARIOS = {}


def scenario(reaching_server=0):
    """`reaching_server` is how many of its requests a warm cache cannot answer."""

    def register(play):
        SCENARIOS[play.__name__] = play, reaching_server
        return play

    return register


def in_chunks(body, size=30_000):
    return (body[start : start + size] for start in range(0, len(body), size))


@scenario()
async def text_and_json(client, origin):
    pages = [
        origin.serve("/json", {"name": "Zoë", "rows": [1, None]}),
        origin.serve(
            "/koi", "мир".encode("koi8-r"), headers={"Content-Type": "text/html; charset=koi8-r"}
        ),
        origin.serve("/untyped", "naïve café"),
        origin.serve("/binary", bytes(range(256)) * 9, headers={"Content-Type": "image/png"}),
    ]
    seen = [await client.get(url) for url in pages]
    return seen, json.loads(seen[0].text)


@scenario()
async def odd_headers(client, origin):
    headers = [
        *(("Link", "</2>; rel=next"), ("Link", "</9>; rel=last"), ("X-Empty", "")),
        *(("X-Time", "12:30: noon"), ("x-latin", "caf\xe9"), ("X-Utf8", "caf\xc3\xa9")),
    ]
    url = origin.serve("/", "x", headers=headers)
    seen = await client.get(url + "?q=a%20b&é=1#part", headers={"X-Mine": "1"})
    return seen, str(seen.own.links)


@scenario()
async def without_a_body(client, origin):
    page = origin.serve("/page", LINES)
    head = await client.request("HEAD", page)
    return [
        (head, head.own.headers["content-length"]),
        await client.get(page),
        await client.request(
            "HEAD", origin.serve("/gz", CODINGS["gzip"], 200, {"Content-Encoding": "gzip"})
        ),
        await client.get(origin.serve("/empty")),
        await client.get(origin.serve("/none", status=204)),
    ]


@scenario(reaching_server=2)
async def error_statuses(client, origin):
    seen = [await client.get(origin.serve(f"/{n}", "no", n)) for n in (404, 410, 403, 500)]
    for one in seen:
        with pytest.raises(client.error, match=str(one.status)):
            one.own.raise_for_status()
    return seen


@scenario()
async def compressed_bodies(client, origin):
    seen = []
    for coding, body in CODINGS.items():
        headers = {"Content-Encoding": coding}
        origin.fallback = lambda asked, body=body, headers=headers: Answer(
            in_chunks(body) if "chunked" in asked.path else body, 200, headers
        )
        for path in (f"/{coding}", f"/{coding}/chunked"):
            assert await client.read(origin.url(path + "/stream")) == LINES
            seen.append((await client.get(origin.url(path))).content)
    assert set(seen) == {LINES}
    return seen


@scenario()
async def an_unknown_coding(client, origin):
    seen = await client.get(origin.serve("/", "as it is", headers={"Content-Encoding": "novel"}))
    return seen, seen.own.headers["content-encoding"]


@scenario()
async def streams(client, origin):
    origin.fallback = lambda asked: in_chunks(LINES) if "chunked" in asked.path else LINES
    seen = []
    for path in ("/plain", "/chunked"):
        for raw in (False, True):
            async with client.stream(origin.url(f"{path}/{raw}"), 999, raw=raw) as (_, stream):
                chunks = [chunk async for chunk in stream]
            seen.append((b"".join(chunks), max(map(len, chunks))))
        seen.append(await client.lines(origin.url(f"{path}/lines")))
    return seen


@scenario()
async def redirects(client, origin):
    origin.route("/old", lambda asked: Answer("moved", 301, {"Location": "/older"}))
    origin.route("/older", lambda asked: redirect(origin.url("/new?from=older"), 307))
    origin.serve("/new", "here")
    seen = [await client.get(origin.url("/old"), follow=follow) for follow in (False, True, False)]
    assert [one.status for one in seen] == [301, 200, 301]
    return seen


@scenario()
async def cookies(client, origin):
    lines = [
        "theme=dark; Path=/",
        "lang=de; Expires=Wed, 01 Jan 2098 00:00:00 GMT",
        "gone=x; Max-Age=0",
    ]
    origin.serve("/set", "set", headers=[("Set-Cookie", line) for line in lines])
    origin.route("/enter", lambda asked: redirect("/echo", set_cookie="door=front"))
    origin.route("/echo", lambda asked: asked.cookies)
    seen = [await client.get(origin.url(path)) for path in ("/echo", "/set", "/echo", "/enter")]
    assert json.loads(seen[-1].text) == {"theme": "dark", "lang": "de", "door": "front"}
    return seen, client.jar()


@scenario()
async def a_gate_that_redirects_to_itself(client, origin):
    gate = origin.route(
        "/gate", lambda asked: "in" if asked.cookies else redirect("/gate", set_cookie="pass=yes")
    )
    return await client.get(gate)


@scenario()
async def credentials(client, origin):
    me = origin.route("/me", lambda asked: str(asked.headers["Authorization"]))
    return [
        *[await client.get(me, headers={"Authorization": f"Bearer {name}"}) for name in "ab"],
        (await client.get(me.replace("//", "//ann:secret@"))).content,
        await client.get(me),
    ]


@scenario()
async def variants(client, origin):
    url = origin.route("/", lambda asked: asked.headers["Accept"] + str(asked.headers["X-Lang"]))
    asked = [{"Accept": "text/csv"}, {"Accept": "application/json"}, {"X-Lang": "de"}, {}]
    return [await client.get(url, headers=headers) for headers in asked * 2]


@scenario(reaching_server=5)
async def writes_and_uploads(client, origin):
    echo = origin.route("/echo", lambda asked: asked.method.encode() + asked.body)
    origin.route("/moved", lambda asked: redirect("/echo", 307))
    return [
        await client.request("POST", echo, json={"a": 1}),
        await client.request("PUT", echo, body=client.upload(list(in_chunks(LINES)))),
        await client.request("DELETE", echo),
        await client.request("POST", origin.url("/moved"), body=b"again"),
    ]


@scenario(reaching_server=2)
async def the_callers_own_conditions_and_ranges(client, origin):
    page = origin.serve("/", "page", etag='"1"')
    part = origin.serve("/part", "ar", 206, {"Content-Range": "bytes 1-2/4"})
    return [
        await client.get(page),
        await client.get(page, headers={"If-None-Match": '"1"'}),
        await client.get(part, headers={"Range": "bytes=1-2"}),
    ]


@scenario(reaching_server=6)
async def broken_bodies(client, origin):
    origin.fallback = lambda asked: Answer(
        b"x" * 4000,
        200,
        {"Content-Length": 10_000} if asked.query else {"Content-Encoding": "gzip"},
    )
    errors = []
    for url in (origin.url("/?cut=off"), origin.url("/")):
        for reading in (client.get, client.read, client.lines):
            with pytest.raises(client.error) as raised:
                await reading(url)
            errors.append(raised.type)
    return errors


@pytest.mark.parametrize("name", SCENARIOS)
async def test_plain_cold_and_warm_agree(any_way, origin, name):
    play, reaching_server = SCENARIOS[name]

    async def run(tool):
        origin.requests.clear()
        async with tool.open() as client:
            return await play(client, origin), list(origin.requests)

    plain, asked_plain = await run(new_tool(any_way.name, "plain"))
    cold, asked_cold = await run(any_way)
    warm, asked_warm = await run(any_way)
    assert cold == plain
    assert warm == plain
    assert len(asked_warm) == reaching_server
    assert on_the_wire(asked_cold) == on_the_wire(asked_plain)


def on_the_wire(requests):
    return {(one.method, one.target, tuple(one.headers.items()), one.body) for one in requests}
