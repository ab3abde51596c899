"""What each library offers of its own goes on working behind the cache."""

import asyncio
import copy
import hashlib
import io
import os
import pickle
import re
import threading

import aiohttp
import pytest
import requests
import trio
from requests.adapters import BaseAdapter, HTTPAdapter
from support.libraries import new_tool
from support.origin import Answer
from urllib3 import Retry

import fetchonce
from fetchonce.integrations.aiohttp import CachedSession as AiohttpSession
from fetchonce.integrations.requests import CachedSession, CachingAdapter

HTTPX = ["httpx", "httpx2"]


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


def digest_protected(asked):
    said = dict(re.findall(r'(\w+)="?([^",]*)', asked.headers.get("Authorization", "")))
    if said:
        proof = "n", said["nc"], said["cnonce"], "auth", md5("GET", asked.target)
        if said["response"] == md5(md5("ann", "r", "secret"), *proof):
            return "ann's page"
    return Answer("who?", 401, {"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})


def digest_login(tool, password):
    if tool.package == "aiohttp":
        return {"middlewares": [aiohttp.DigestAuthMiddleware("ann", password)]}
    kind = requests.auth.HTTPDigestAuth if tool.name == "requests" else tool.library.DigestAuth
    return {"auth": kind("ann", password)}


async def test_an_auth_flow(any_way, origin):
    url = origin.route("/", digest_protected)
    for password, status in [("secret", 200), ("wrong", 401), ("secret", 200)]:
        assert (await any_way.once(url, digest_login(any_way, password))).status == status
    assert (await any_way.once(url)).status == 401


async def test_hooks_see_every_hop_of_a_hit(any_way, origin):
    origin.serve("/old", status=301, headers={"Location": "/new"})
    origin.serve("/new", "here")
    seen = []

    def hook(response, **_):
        seen.append((response.status_code, response.from_cache))

    async def async_hook(response):
        hook(response)

    async def trace(session, context, event):
        seen.append((event.response.status, event.response.from_cache))

    if any_way.name == "aiohttp":
        own = {"trace_configs": [config := aiohttp.TraceConfig()]}
        config.on_request_redirect.append(trace)
        config.on_request_end.append(trace)
    else:
        hooks = {"response": [async_hook if any_way.is_async else hook]}
        own = {"hooks" if any_way.name == "requests" else "event_hooks": hooks}
    for _ in range(2):
        await any_way.once(origin.url("/old"), own)
    assert seen == [(301, False), (200, False), (301, True), (200, True)]


@pytest.mark.parametrize("way", ["client", "install"])
async def test_proxies_from_the_environment(tool, way, new_origin, monkeypatch):
    proxy, origin = new_origin(), new_origin()
    proxy.serve("/", "by proxy")
    origin.fallback = lambda asked: "directly"
    tool = new_tool(tool.name, way)
    monkeypatch.setenv("http_proxy", proxy.url(""))
    for _ in range(2):
        assert (await tool.once(origin.url(), {"trust_env": True})).text == "by proxy"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert (await tool.once(origin.url("/other"), {"trust_env": True})).text == "directly"
    assert proxy.targets == [origin.url()]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["requests", *HTTPX])
async def test_a_forked_child_has_connections_of_its_own(origin, name):
    async with new_tool(name).open() as opened:
        opened.client.get(origin.url("/before"))
        if (child := os.fork()) == 0:
            try:
                opened.client.get(origin.url("/child"))
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        opened.client.get(origin.url("/after"))
    before, child, after = (asked.client_port for asked in origin.requests)
    assert before == after != child


def test_requests_an_adapter_mounted_for_its_retries_stays_behind_the_cache(origin):
    url = origin.sequence("/", Answer("busy", 503), "page")
    with CachedSession() as session:
        session.mount("http://", HTTPAdapter(max_retries=Retry(1, status_forcelist=[503])))
        assert session.get_adapter(url).max_retries.total == 1
        assert [session.get(url).from_cache for _ in range(2)] == [False, True]
    assert CachingAdapter(max_retries=3, ttl="1d").max_retries.total == 3


def test_requests_other_adapters_and_schemes():
    class Canned(BaseAdapter):
        def send(self, request, **_):
            response = requests.Response()
            response.status_code, response.raw = 200, io.BytesIO(b"canned")
            response.url, response.request = request.url, request
            return response

        def close(self):
            pass

    with CachedSession() as session:
        session.mount("canned:", Canned())
        session.mount("http://", Canned())
        got = [session.get(url) for url in ("canned://a", "http://127.0.0.1:1/") * 2]
    assert [one.cache_status for one in got] == ["bypass", "miss", "bypass", "hit"]
    assert {one.text for one in got} == {"canned"}


def test_requests_prepared_requests_and_copies(origin):
    url = origin.serve("/", "page")
    with CachedSession(ttl="1d") as session:
        prepared = session.prepare_request(requests.Request("GET", url))
        settings = session.merge_environment_settings(url, {}, None, None, None)
        assert settings == requests.Session().merge_environment_settings(url, {}, None, None, None)
        assert not session.send(prepared, **settings).from_cache
        for copied in (pickle.loads(pickle.dumps(session)), copy.deepcopy(session)):
            response = copied.get(url)
            assert response.from_cache and pickle.loads(pickle.dumps(response)).text == "page"


def test_requests_sending_is_set_on_the_session():
    with pytest.raises(fetchonce.UsageError, match="verify is not an option here"):
        CachedSession(verify=False)


@pytest.mark.parametrize("name", HTTPX)
def test_httpx_transports_and_mounts_are_put_behind_the_cache(name):
    tool, asked = new_tool(name), []

    def answer(request):
        asked.append(request.url.host)
        return tool.library.Response(200, json={"host": request.url.host})

    mock = tool.library.MockTransport(answer)
    own = {
        "transport": mock,
        "mounts": {"all://b.localhost": mock},
        "base_url": "http://a.localhost",
    }
    with tool.integration.CachedClient(**own) as client:
        for url, host in [("/", "a.localhost"), ("http://b.localhost/", "b.localhost")] * 2:
            response = client.get(url)
            assert pickle.loads(pickle.dumps(response)).json() == {"host": host}
        client.get("/", extensions={"fetchonce": {"refresh": True}})
    assert asked == ["a.localhost", "b.localhost", "a.localhost"]


@pytest.mark.parametrize("name", HTTPX)
def test_httpx_a_transport_on_its_own(name, origin):
    tool = new_tool(name)
    request = tool.library.Request("GET", origin.serve("/", "page"))
    with tool.integration.CachingTransport(tool.library.HTTPTransport()) as transport:
        assert [transport.handle_request(request).read() for _ in range(2)] == [b"page"] * 2
    assert origin.count() == 1


@pytest.mark.parametrize("name", HTTPX)
def test_httpx_under_trio(name, origin):
    url = origin.sequence("/", "old", "new")

    async def main():
        async with new_tool(name).integration.AsyncCachedClient(rate="50/s") as client:
            calls = [{}, {"ttl": 1e-6, "stale_while_revalidate": True}, {}]
            return [(await client.get(url, **given)).text for given in calls]

    assert trio.run(main) == ["old", "old", "new"]


async def test_aiohttp_arguments_and_a_body_that_is_never_read(origin, monkeypatch):
    monkeypatch.setattr("fetchonce.integrations.aiohttp.hop._GRACE_SECONDS", 60)
    origin.serve("/page", {"a": 1})
    async with AiohttpSession(origin.url(), raise_for_status=True, ttl="1d") as session:
        async with session.get("page") as response:
            assert not response.from_cache
        response = await session.get("page")
        assert response.from_cache and await response.json() == {"a": 1}
        with pytest.raises(aiohttp.ClientResponseError):
            await session.get("missing")


async def test_aiohttp_a_slow_stream_keeps_its_chunks_and_survives_a_cancelled_read(origin):
    go_on = threading.Event()

    def chunks():
        yield from (b"one", b"two")
        go_on.wait(60)
        yield b"three"

    url = origin.route("/", lambda asked: chunks())
    async with AiohttpSession() as session:
        async with session.get(url) as response:
            reader = response.content
            assert [await reader.readchunk() for _ in "12"] == [(b"one", True), (b"two", True)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(reader.readany(), 0.01)
            go_on.set()
            assert await reader.read() == b"three"
        assert await (await session.get(url)).read() == b"onetwothree"
    assert origin.count() == 1


async def test_aiohttp_a_timeout_is_its_own_and_may_give_a_stale_copy(origin):
    fetchonce.fetch(url := origin.serve("/", "old"))
    go_on = threading.Event()
    origin.route("/", lambda asked: go_on.wait(60) and "late")
    async with AiohttpSession(timeout=aiohttp.ClientTimeout(total=0.05), ttl=0) as session:
        with pytest.raises(TimeoutError):
            await session.get(url)
        assert await (await session.get(url, stale_if_error=True)).text() == "old"
    go_on.set()


def test_requests_a_hook_sends_again_through_the_cache(origin):
    cached, url = new_tool("requests").integration.CachedSession, origin.serve("/", "page")

    def again(response, **named):
        response.request.url = origin.url("/other")
        return response.connection.send(response.request, **named)

    assert isinstance(cached().get_adapter(url), requests.adapters.HTTPAdapter)
    cached().get(url)
    with pytest.raises(fetchonce.NotCached):
        cached(offline=True).get(url, hooks={"response": again})
    assert origin.count() == 1


def test_requests_an_adapter_for_another_scheme_is_refused_offline(origin):
    class Renaming(requests.adapters.HTTPAdapter):
        def send(self, request, **named):
            request.url = origin.url()
            return super().send(request, **named)

    session = new_tool("requests").integration.CachedSession()
    session.mount("own://", Renaming())
    assert session.get("own://localhost/").cache_status == "bypass"
    with pytest.raises(fetchonce.NotCached):
        session.get("own://localhost/", offline=True)
    assert origin.count() == 1


@pytest.mark.parametrize("name", ["requests", "httpx", "httpx2"])
def test_credentials_that_are_added_behind_the_cache_stay_apart(name, origin):
    tool, url = new_tool(name), origin.route("/", lambda asked: asked.headers["Authorization"])

    class Signing(
        requests.adapters.HTTPAdapter if name == "requests" else tool.library.HTTPTransport
    ):
        def add_headers(self, request, **_):
            request.headers["Authorization"] = self.account

        def handle_request(self, request):
            self.add_headers(request)
            return super().handle_request(request)

    def get(account, **options):
        signing = Signing()
        signing.account = account
        if name == "requests":
            client = tool.integration.CachedSession(**options)
            client.mount("http://", signing)
        else:
            client = tool.integration.CachedClient(transport=signing, **options)
        with client:
            return client.get(url).text

    accounts = ["ann", "bob"] * 2
    assert [get(account) for account in accounts] == accounts
    assert [get(account, identity=account) for account in accounts] == accounts
    assert origin.count() == 6


@pytest.mark.parametrize("name", ["requests", *HTTPX])
def test_a_request_that_is_built_by_hand_takes_options(name, origin):
    origin.serve("/old", status=301, headers={"Location": "/new"})
    origin.serve("/new", "here")
    url, statuses = origin.url("/old"), []
    for options in ({}, {}, {"refresh": True}):
        if name == "requests":
            response = CachedSession().send(requests.Request("GET", url).prepare(), **options)
        else:
            with new_tool(name).integration.CachedClient(follow_redirects=True) as client:
                response = client.send(client.build_request("GET", url, **options))
        statuses.append(response.cache_status)
    assert (statuses, origin.count()) == (["miss", "hit", "miss"], 4)
