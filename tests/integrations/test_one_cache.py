"""What one tool fetched is a hit in every other."""

import gzip

import pytest
from support.libraries import TOOLS, new_tool
from support.origin import Answer, redirect
from support.redis_server import new_redis, redis_server  # noqa: F401

import fetchonce

NAMES = ["fetch", "afetch", *TOOLS]
PAGE = "<title>Zoë</title>".encode() + bytes(range(256)) * 100


async def through(name, url, method="GET", options=None, **arguments):
    """Gives the body, and whether it came from the cache."""
    if name in TOOLS:
        async with new_tool(name).open(**options or {}) as client:
            seen = await client.request(method, url, **arguments)
        return seen.content, seen.own.from_cache
    page = getattr(fetchonce, name)(url, method, **arguments, **options or {})
    page = await page if name == "afetch" else page
    return page.content, page.from_cache


@pytest.mark.parametrize("first", NAMES)
async def test_a_page_is_fetched_once_in_all(origin, first):
    headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding, User-Agent"}
    url = origin.serve("/page", gzip.compress(PAGE), headers=headers) + "?b=2&a=x%20y"
    assert await through(first, url) == (PAGE, False)
    assert [await through(name, url) for name in NAMES] == [(PAGE, True)] * len(NAMES)
    assert origin.count() == 1


@pytest.mark.parametrize("first", NAMES)
async def test_so_are_redirects_headers_and_posts(origin, first):
    origin.route("/old", lambda asked: redirect("/new", 301))
    origin.route("/new", lambda asked: asked.headers["User-Agent"] + asked.headers["X-Api-Key"])
    search = origin.route("/search", lambda asked: Answer("found"))
    headers = {"User-Agent": "mine/", "X-Api-Key": "k"}
    for name in [first, *NAMES]:
        assert (await through(name, origin.url("/old"), headers=headers))[0] == b"mine/k"
        await through(name, search, "POST", {"cache_post": True}, json={"q": "é", "page": 1})
    assert origin.targets == ["/old", "/new", "/search"]


async def test_on_redis_too(origin, redis_server):  # noqa: F811
    for first in TOOLS:
        url = origin.route(f"/{first}", lambda asked: iter([PAGE, PAGE]))
        async with new_tool(first).open(cache=redis_server.url) as client:
            assert await client.read(url) == 2 * PAGE
        for name in NAMES:
            assert await through(name, url, options={"cache": redis_server.url}) == (2 * PAGE, True)
    assert origin.count() == len(TOOLS)
