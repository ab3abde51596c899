"""The options, and what the cache says of a response, through each library."""

import asyncio
import threading
from datetime import UTC, datetime

import pytest
from support.origin import HANG_UP, Answer
from support.processes import python

import fetchonce

CUT_OFF = Answer(b"ha", 200, {"Content-Length": 10})


async def test_a_response_says_where_it_came_from(any_way, origin, clock):
    url = origin.serve("/", "one", etag='"1"')
    async with any_way.open(ttl="1m") as client:
        seen = [await client.get(url), await client.get(url)]
        clock.advance(61)
        seen.append(await client.get(url))
        clock.advance(61)
        origin.serve("/", "two", etag='"2"')
        seen += [await client.get(url), await client.request("POST", url)]
    assert [(one.text, one.cache_status, one.own.from_cache, one.own.changed) for one in seen] == [
        ("one", "miss", False, False),
        ("one", "hit", True, False),
        ("one", "revalidated", True, False),
        ("two", "miss", False, True),
        ("two", "bypass", False, False),
    ]
    assert seen[0].own.fetched_at == seen[1].own.fetched_at <= datetime.now(UTC)
    assert origin.statuses == [200, 304, 200, 200]
    assert len({asked.client_port for asked in origin.requests}) == 1
    own_type = getattr(any_way.library, "Response", None) or any_way.library.ClientResponse
    assert all(isinstance(one.own, own_type) for one in seen)
    sent = getattr(seen[3].own, "request", None) or seen[3].own.request_info
    assert "if-none-match" not in sent.headers


async def test_forget(tool, origin):
    url = origin.serve("/", "page")
    for _ in range(2):
        seen = await tool.once(url)
        assert seen.cache_status == "miss"
        seen.own.forget()


async def test_a_call_overrides_its_client_through_redirects_too(tool, origin):
    origin.serve("/old", status=301, headers={"Location": "/new"})
    origin.sequence("/new", "one", "two")
    url = origin.url("/old")
    async with tool.open() as client:
        texts = [(await client.get(url, **given)).text for given in ({}, {}, {"refresh": True}, {})]
        with pytest.raises(fetchonce.UsageError, match="ttl cannot be 'soon'"):
            await client.get(url, ttl="soon")
    assert texts == ["one", "one", "two", "two"]


async def test_a_bad_option_fails_at_once_by_name(any_way):
    for options, message in [({"tll": 5}, "did you mean 'ttl'"), ({"rate": "x"}, "rate cannot")]:
        with pytest.raises(fetchonce.UsageError, match=message):
            async with any_way.open(**options):
                pass


async def test_offline(any_way, origin, clock, monkeypatch):
    url = origin.serve("/", "page")
    await any_way.once(url)
    clock.advance(10**6)
    monkeypatch.setenv("FETCHONCE_OFFLINE", "1")
    async with any_way.open() as client:
        assert (await client.get(url)).text == "page"
        for method, target, headers in [
            ("GET", url + "other", {}),
            ("POST", url, {}),
            ("GET", url, {"Upgrade": "websocket"}),
        ]:
            with pytest.raises(fetchonce.NotCached):
                await client.request(method, target, headers=headers)
    assert origin.count() == 1


async def test_a_failure_is_the_librarys_own_and_is_not_retried(any_way, origin):
    with pytest.raises(any_way.error) as raised:
        await any_way.once(origin.route("/", lambda asked: HANG_UP))
    assert not isinstance(raised.value.__context__, fetchonce.Error)
    assert (await any_way.once(origin.serve("/busy", status=503))).status == 503
    assert origin.count("/busy") == 1


@pytest.mark.parametrize(
    "failure", [HANG_UP, CUT_OFF, Answer("down", 503)], ids=["hang-up", "cut-off", "503"]
)
async def test_stale_if_error(tool, origin, failure):
    url = origin.sequence("/", "good", failure)
    await tool.once(url)
    seen = await tool.once(url, ttl=0, stale_if_error=True)
    assert (seen.text, seen.cache_status) == ("good", "stale")


async def test_retries(tool, origin, monkeypatch):
    monkeypatch.setattr("fetchonce.core.sending._FIRST_BACKOFF", 0.001)
    url = origin.sequence("/", HANG_UP, CUT_OFF, Answer("busy", 503), "good")
    assert (await tool.once(url, retries=3)).text == "good"


async def test_stale_while_revalidate_ends_before_its_client_closes(any_way, origin, clock):
    await any_way.once(origin.serve("/", "old"))
    clock.advance(3601)
    answered = threading.Event()
    url = origin.route("/", lambda asked: answered.wait(30) and "new")
    async with any_way.open(stale_while_revalidate=True) as client:
        assert [(await client.get(url)).text for _ in range(3)] == ["old"] * 3
        answered.set()
    seen = await any_way.once(url)
    assert (seen.text, seen.cache_status, origin.count()) == ("new", "hit", 2)


async def test_reject(tool, origin):
    url = origin.sequence("/", "a captcha", "a captcha", "the page")
    async with tool.open(reject="captcha") as client:
        bodies = [await client.read(url), *[(await client.get(url)).content for _ in range(3)]]
    assert bodies == [b"a captcha"] * 2 + [b"the page"] * 2
    assert origin.count() == 3


async def test_http_rules(tool, origin):
    async with tool.open(ttl="http") as client:
        for directive in ("max-age=60", "no-store") * 2:
            await client.get(origin.serve(f"/{directive}", headers={"Cache-Control": directive}))
    assert origin.targets == ["/max-age=60", "/no-store", "/no-store"]


async def test_a_write_expires_its_url_even_if_its_answer_is_cut_off(tool, origin):
    url = origin.sequence("/", "before", CUT_OFF, "after")
    async with tool.open() as client:
        await client.get(url)
        with pytest.raises(tool.error):
            await client.request("PUT", url, body=b"after")
        assert (await client.get(url)).text == "after"


async def test_callers_that_miss_at_once_cause_one_request(any_way, origin):
    def slowly():
        yield b"one "
        threading.Event().wait(0.3)
        yield b"body"

    url = origin.route("/", lambda asked: slowly())
    async with any_way.open() as client:
        calls = [client.read(url) for _ in range(6)]
        if not any_way.is_async:
            calls = [asyncio.to_thread(asyncio.run, call) for call in calls]
        assert await asyncio.gather(*calls) == [b"one body"] * 6
    assert origin.count() == 1


def test_render(origin):
    page = "<body><script>document.body.append(6 * 7)</script>"
    url = origin.serve("/", page, headers={"Content-Type": "text/html"})
    program = """
        import asyncio, sys
        from fetchonce.integrations import aiohttp, requests

        async def main():
            async with aiohttp.CachedSession(render=True) as session:
                for url in sys.argv[1:]:
                    response = await session.get(url)
                    print(response.cache_status, "42" in await response.text())

        with requests.CachedSession() as session:
            print(*["42" in session.get(sys.argv[1], render=on).text for on in (True, False)])
        asyncio.run(main())
    """
    assert python(program, url, url + "?other") == "True False\nhit True\nmiss True\n"
