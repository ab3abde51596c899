"""The quick ways to a hit give what the libraries' own ways give."""

import copy
import logging
import pickle
import random

import aiohttp
import httpx
import httpx2
import pytest
import requests
import yarl
from support.libraries import new_tool

import fetchonce
from fetchonce.core.urls import Url
from fetchonce.integrations.bridge.shortcut import is_sent_as_written
from fetchonce.integrations.requests import CachedSession


def test_no_library_changes_the_key_of_a_plain_url():
    choose, plain = random.Random(1), 0
    for _ in range(5000):
        tail = "".join(choose.choices("///..??aZ09_~-=&+,%2e#@: ", k=choose.randrange(12)))
        url = choose.choice(["http://a.localhost", "https://127.0.0.1:443", "http://b.:81"]) + tail
        if is_sent_as_written(url) and tail[:1] in "/?":
            plain += 1
            written = (str(kind(url)) for kind in (yarl.URL, httpx.URL, httpx2.URL))
            assert {Url(text).href for text in written} == {Url(url).href}
    assert plain > 500


def test_requests_are_prepared_as_usual(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine known.localhost login ann password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    choose = random.Random(1)
    of_sessions = {
        "auth": ("a", "b"),
        "params": {"p": 1},
        "hooks": {"response": [print]},
        "trust_env": False,
    }
    of_requests = {
        "headers": {"accept": None, "X-One": "1", "USER-AGENT": b"mine"},
        "params": {"q": "a b"},
        "data": {"d": 1},
        "json": {},
        "cookies": {"c": "1"},
        "auth": ("c", "d"),
        "hooks": {"response": [repr]},
    }
    for _ in range(500):
        session = CachedSession()
        vars(session).update(choose.sample(list(of_sessions.items()), choose.randrange(3)))
        if choose.random() < 0.3:
            session.cookies.set("kept", "1")
        request = requests.Request(
            choose.choice(["get", "POST"]),
            choose.choice(
                ["http://localhost/é?a=%7e#b", "http://u:p@localhost", "http://known.localhost"]
            ),
            **dict(choose.sample(list(of_requests.items()), choose.randrange(4))),
        )
        ours, usual = (
            session.prepare_request(request),
            requests.Session.prepare_request(session, request),
        )
        assert vars(ours) == vars(usual)
        assert list(ours.headers.items()) == list(usual.headers.items())


@pytest.mark.parametrize("way", ["client", "install"])
async def test_a_hit_knows_its_request_and_is_told_apart_by_all_of_it(tool, way, origin):
    url = origin.route(
        "/", lambda asked: f"{asked.target} {asked.headers['X-A']} {asked.headers['X-B']}"
    )
    calls = [{}, {"headers": {"X-B": "2"}}, {"params": {"q": "a b"}}, {"headers": {"X-A": "3"}}]

    async def run(tool):
        seen = []
        async with tool.open({"headers": {"X-A": "1"}}) as opened:
            for call in calls * 3:
                response = opened.client.get(url, **call)
                response = await response if tool.is_async else response
                sent = (
                    response.request_info if tool.name == "aiohttp" else copy.copy(response.request)
                )
                text = await response.text() if tool.name == "aiohttp" else response.text
                seen.append((text, str(response.url), sent.method, dict(sent.headers), repr(sent)))
        return seen

    assert await run(new_tool(tool.name, way)) == await run(new_tool(tool.name, "plain"))
    assert origin.count() == 4 * len(calls)


@pytest.mark.parametrize("name", ["httpx", "httpx2"])
def test_httpx_auth_subclasses_logs_and_closing_hold_for_hits(name, origin, caplog):
    cached = new_tool(name).integration.CachedClient
    url = origin.route("/", lambda asked: str(asked.headers["Authorization"]))

    class Signing(cached):
        def send(self, request, **named):
            request.headers["Authorization"] = "signed"
            return super().send(request, **named)

    with cached() as client, cached(auth=("a", "b")) as known, Signing() as signing:
        texts = [one.get(url).text for one in (client, known, signing) * 3]
        assert texts == ["None", "Basic YTpi", "signed"] * 3
        with caplog.at_level(logging.INFO, name):
            assert client.get(url).from_cache
        assert url in caplog.text
    with pytest.raises(RuntimeError, match="closed"):
        client.get(url)


@pytest.mark.parametrize("name", ["httpx", "httpx2"])
def test_httpx_a_subclass_is_not_skipped_under_install(name, origin):
    client_class = new_tool(name).library.Client
    url = origin.route("/", lambda asked: str(asked.headers["Authorization"]))

    class Signing(client_class):
        @client_class.headers.getter
        def headers(self):
            return {**super().headers, "Authorization": "signed"}

    with fetchonce.install(ttl="1h"), client_class() as client, Signing() as signing:
        texts = [one.get(url).text for one in (client, client, signing, signing)]
    assert (texts, origin.count()) == (["None", "None", "signed", "signed"], 2)


@pytest.mark.parametrize(
    "own", [{}, {"response_class": type("Own", (aiohttp.ClientResponse,), {})}]
)
async def test_aiohttp_a_hit_is_used_up_and_released_as_a_live_response_is(origin, own):
    url = origin.serve("/", "page")
    async with new_tool("aiohttp").open(own) as opened:
        for _ in range(3):
            async with opened.client.get(url) as response:
                assert isinstance(response, own.get("response_class", aiohttp.ClientResponse))
                assert [await response.read(), await response.content.read()] == [b"page", b""]
            assert await response.text() == "page"
            with pytest.raises(aiohttp.ClientConnectionError):
                await response.read()
    with pytest.raises(RuntimeError, match="closed"):
        await opened.client.get(url)
    assert origin.count() == 1


def test_requests_a_mixin_is_not_skipped(origin):
    class Signing(requests.Session):
        def prepare_request(self, request):
            prepared = super().prepare_request(request)
            prepared.headers["Authorization"] = "signed"
            return prepared

    class Both(CachedSession, Signing):
        pass

    url = origin.route("/", lambda asked: str(asked.headers["Authorization"]))
    assert [kind().get(url).text for kind in (CachedSession, Both) * 2] == ["None", "signed"] * 2
    assert origin.count() == 2


def test_requests_a_patch_that_came_before_install_is_not_skipped(origin, monkeypatch):
    seen = []
    for name in ("prepare_request", "merge_environment_settings"):

        def watch(*arguments, name=name, usual=getattr(requests.Session, name)):  # noqa: B008
            seen.append(name)
            return usual(*arguments)

        monkeypatch.setattr(requests.Session, name, watch)
    url = origin.serve("/", "page")
    with fetchonce.install():
        assert [requests.get(url).from_cache for _ in range(2)] == [False, True]
    assert seen == ["prepare_request", "merge_environment_settings"] * 2


def test_requests_proxies_can_be_copied_and_merged():
    given, more = {"ftp": "http://localhost"}, {"all": "http://localhost"}
    session = CachedSession()
    session.trust_env = False
    for use, expected in [
        (copy.copy, given),
        (lambda proxies: pickle.loads(pickle.dumps(proxies)), given),
        (lambda proxies: proxies | more, given | more),
        (lambda proxies: more | proxies, given | more),
    ]:
        settings = session.merge_environment_settings("http://localhost", given, None, None, None)
        assert use(settings["proxies"]) == expected


@pytest.mark.parametrize("name", ["httpx", "httpx2"])
def test_httpx_a_hit_is_copied_and_takes_empty_params_as_a_live_response_does(name, origin):
    tool, url = new_tool(name), origin.route("/", lambda asked: asked.target) + "?a=1"

    def run(client):
        seen = []
        with client:
            for call in [{}, {"params": {}}, {"timeout": 3}] * 3:
                response = client.get(url, **call)
                copies = pickle.loads(pickle.dumps(response)), copy.deepcopy(response)
                seen.append(([(one.text, one.url) for one in copies], response.request.extensions))
        return seen

    assert run(tool.integration.CachedClient()) == run(tool.library.Client())


@pytest.mark.parametrize("where", ["client", "class"])
def test_httpx_a_patched_send_sees_hits(where, origin, monkeypatch):
    url, send, seen = origin.serve("/", "page"), httpx.Client.send, []

    def watch(client, request, **named):
        seen.append(request.url)
        return send(client, request, **named)

    with new_tool("httpx").integration.CachedClient() as client:
        if where == "client":
            client.send = watch.__get__(client)
        else:
            monkeypatch.setattr(httpx.Client, "send", watch)
        assert [client.get(url).from_cache for _ in range(3)] == [False, True, True]
    assert seen == [url] * 3


@pytest.mark.filterwarnings("ignore:Inheritance class")
async def test_aiohttp_a_mixin_is_not_skipped(origin):
    class Signing(aiohttp.ClientSession):
        def _request(self, method, url, **named):
            return super()._request(method, url, **named, headers={"Authorization": "signed"})

    cached, texts = new_tool("aiohttp").integration.CachedSession, []
    url = origin.route("/", lambda asked: str(asked.headers["Authorization"]))
    for kind in (cached, type("Both", (cached, Signing), {})) * 2:
        async with kind() as session, session.get(url) as response:
            texts.append(await response.text())
    assert (texts, origin.count()) == (["None", "signed"] * 2, 2)
