"""What passes through each of Crawlee's clients, and through one that we know nothing about."""

import gzip
import random
import ssl
import zlib

import brotli
import httpx2
import impit
import pytest
import trustme
from crawlee import Request
from crawlee.http_clients import HttpClient, HttpxHttpClient, ImpitHttpClient
from crawlee.sessions import Session
from support.origin import HANG_UP, Answer, redirect

import fetchonce

BODY = b"the body " * 50


class Relay(HttpClient):
    """A user's own client, which follows redirects by itself."""

    def __init__(self):
        super().__init__()
        self.inner = ImpitHttpClient()
        self.cleanups = 0

    def crawl(self, request, **arguments):
        return self.inner.crawl(request, **arguments)

    def send_request(self, url, **arguments):
        return self.inner.send_request(url, **arguments)

    def stream(self, url, **arguments):
        return self.inner.stream(url, **arguments)

    async def cleanup(self):
        self.cleanups += 1


def test_pages_are_shared_with_fetch_both_ways(caller, origin, client_class):
    ours, theirs = origin.serve("/ours", "ours"), origin.serve("/theirs", "theirs")
    client = caller(client_class())
    fetchonce.fetch(theirs)
    assert client.texts(Request.from_url(theirs), Request.from_url(ours)) == ["theirs", "ours"]
    assert fetchonce.fetch(ours).text == "ours"
    assert origin.count() == 2


@pytest.mark.parametrize(
    ("coding", "encoded"),
    [
        ("gzip", gzip.compress(BODY)),
        ("x-gzip", gzip.compress(BODY)),
        ("deflate", zlib.compress(BODY)),
        ("br", brotli.compress(BODY)),
        ("gzip, br", brotli.compress(gzip.compress(BODY))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_is_decoded_exactly_once(caller, origin, client_class, coding, encoded):
    url = origin.serve("/", encoded, headers={"Content-Encoding": coding})
    client = caller(client_class())
    for response in (client.get(url), client.get(url)):
        assert response.text.encode() == BODY
        assert "content-encoding" not in response.headers
        assert response.headers["content-length"] == str(len(BODY))
    assert fetchonce.fetch(url, offline=True).content == BODY


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("br", brotli.compress)])
def test_a_compressed_body_that_was_cut_off_is_not_stored(
    caller, origin, client_class, coding, compress, streams
):
    body = random.Random(0).randbytes(20_000).hex().encode()
    whole, headers = compress(body), {"Content-Encoding": coding}
    url = origin.sequence("/", Answer(whole[:9000], 200, headers), Answer(whole, 200, headers))
    client = caller(client_class(), ttl="1h")

    async def read():
        if not streams:
            return await (await client.client.send_request(url)).read()
        async with client.client.stream(url) as response:
            return await response.read()

    with pytest.raises((fetchonce.Error, impit.RemoteProtocolError)):
        client.run(read())
    assert (client.run(read()), client.run(read()), origin.count()) == (body, body, 2)


def test_repeated_headers_and_cookies_are_replayed(caller, origin, client_class):
    cookies = ["lang=en; Expires=Wed, 01 Jan 2070 00:00:00 GMT; HttpOnly", "mode=dark; Path=/in"]
    headers = [("Link", "<a>"), ("Link", "<b>"), *(("Set-Cookie", line) for line in cookies)]
    url = origin.serve("/", "page", headers=headers)
    client = caller(client_class())
    for status in ("miss", "hit"):
        session = Session()
        response = client.get(url, session)
        assert (response.cache_status, response.headers["Link"]) == (status, "<a>, <b>")
        facts = {(c["name"], c["path"], c["http_only"], "expires" in c) for c in session.cookies}
        assert facts == {("lang", "/", True, True), ("mode", "/in", False, False)}


def test_a_client_that_keeps_no_cookies_gets_none_from_a_hit(caller, origin, client_class):
    url = origin.serve("/", "page", headers={"Set-Cookie": "lang=en"})
    client, session = caller(client_class(persist_cookies_per_session=False)), Session()
    client.texts(url, url, session=session)
    assert (len(session.cookies), origin.count()) == (0, 1)


def test_redirects_are_stored_hop_by_hop_with_their_cookies(caller, origin, client_class):
    enter = origin.route("/enter", lambda asked: redirect("/in", set_cookie="door=open"))
    origin.route("/in", lambda asked: asked.cookies.get("door", "shut"))
    for _ in range(2):
        request = Request.from_url(enter)
        assert caller(client_class(), ttl="1h").get(request, Session()).text == "open"
        assert request.loaded_url == origin.url("/in")
    assert fetchonce.fetch(enter, follow_redirects=False).status_code == 302
    assert origin.targets == ["/enter", "/in"]


def test_the_given_client_is_left_as_it_was(caller, origin, client_class):
    url = origin.route("/", lambda asked: redirect("/end"))
    origin.route("/end", lambda asked: asked.headers["X-Team"])
    plain = client_class(headers={"X-Team": "red"})
    client = caller(plain)
    assert client.get(url).text == "red"
    assert client.run(client.run(plain.send_request(url)).read()) == b"red"
    client.run(plain.cleanup())


def test_a_clients_limits_on_redirects_hold(caller, origin):
    origin.fallback = lambda asked: redirect(asked.path + "x") if len(asked.path) < 4 else "end"
    url = origin.url("/")
    assert caller(follow_redirects=False).get(url).status_code == 302
    assert caller(max_redirects=3).get(url).text == "end"
    with pytest.raises(fetchonce.TooManyRedirects):
        caller(max_redirects=2).get(url)


def test_a_clients_credentials_count_and_stay_at_their_origin(
    caller, origin, new_origin, client_class, cache
):
    other = new_origin()
    me = origin.route("/me", lambda asked: asked.headers.get("Authorization", "nobody")[-3:])
    away = origin.route("/away", lambda asked: redirect(other.url("/")))
    for token in ["hunter-ann", "hunter-bob", "hunter-ann"]:
        client = caller(client_class(headers={"Authorization": token}))
        assert client.get(me).text == token[-3:]
    client.get(away)
    assert caller(client_class()).get(me).text == "ody"
    assert origin.count("/me") == 3
    assert "Authorization" not in other.requests[0].headers
    assert not any(b"hunter" in path.read_bytes() for path in cache.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "settings",
    [
        lambda name: {"auth": (name, "secret")},
        lambda name: {"auth": httpx2.BasicAuth(name, "secret")},
        lambda name: {"cookies": {"user": name}},
        lambda name: {"params": {"user": name}},
    ],
)
def test_every_setting_that_names_a_user_counts(caller, origin, settings):
    url = origin.route(
        "/", lambda asked: f"{asked.headers['Authorization']} {asked.cookies} {asked.query}"
    )
    texts = {caller(HttpxHttpClient(**settings(name))).get(url).text for name in ("ann", "bob")}
    assert len(texts | {caller().get(url).text}) == 3
    assert not any("fetchonce" in name for asked in origin.requests for name in asked.headers)


def test_identity_stands_for_credentials_that_cannot_be_seen(caller, origin, caplog):
    url = origin.serve("/", "mine")
    caller(HttpxHttpClient(auth=httpx2.BasicAuth("ann", "secret")))
    assert "identity=" in caplog.text
    for _ in range(2):
        caller(HttpxHttpClient(auth=httpx2.BasicAuth("ann", "secret")), identity="ann").get(url)
    assert origin.count() == 1


def test_an_unverified_page_never_serves_a_caller_who_verifies(caller, new_origin, client_class):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    url = new_origin(context).serve("/", "page")
    assert caller(client_class(verify=False)).texts(url, url) == ["page"] * 2
    with pytest.raises(fetchonce.NotCached):
        caller(client_class(), offline=True).get(url)


@pytest.mark.parametrize("failure", [HANG_UP, Answer("part", headers={"Content-Length": 99})])
def test_a_failure_is_the_clients_own_error_and_is_not_stored(
    caller, origin, client_class, failure
):
    url = origin.sequence("/", failure, "whole")
    client = caller(client_class())
    with pytest.raises(Exception) as caught:
        client.get(url)
    assert type(caught.value).__module__.split(".")[0] in ("impit", "httpx2", "curl_cffi")
    assert client.get(url).text == "whole"


def test_a_body_over_the_limit_passes_through_uncached(caller, origin):
    url = origin.serve("/", BODY)
    assert caller(max_body=100).texts(url, url) == [BODY.decode()] * 2
    assert origin.count() == 2


def test_a_stream_is_stored_only_when_it_is_read_to_its_end(caller, origin, client_class):
    origin.serve("/file", gzip.compress(BODY), headers={"Content-Encoding": "gzip"})
    url = origin.route("/", lambda asked: redirect("/file", 301))
    client = caller(client_class())

    async def stream(*, reads):
        async with client.client.stream(url) as response:
            chunks = [chunk async for chunk in response.read_stream()] if reads else []
        return response.cache_status, b"".join(chunks)

    outcomes = [client.run(stream(reads=reads)) for reads in (False, True, True)]
    assert outcomes == [("miss", b""), ("miss", BODY), ("hit", BODY)]
    assert origin.targets == ["/", "/file", "/file"]


def test_an_unknown_client_is_cached_but_for_the_redirects_that_it_follows(caller, origin):
    page = origin.route("/page", lambda asked: asked.cookies.get("user", "nobody"))
    enter = origin.route("/enter", lambda asked: redirect("/page", set_cookie="user=ann"))
    relay, session = Relay(), Session()
    client = caller(relay, ttl="1h")
    assert client.texts(page, page, session=session) == ["nobody"] * 2
    request = Request.from_url(enter)
    assert client.texts(request, enter, page, page, session=session) == ["ann"] * 4
    assert request.loaded_url == page
    assert origin.targets == ["/page", "/enter", "/page", "/enter", "/page", "/page"]
    client.end()
    assert relay.cleanups == 1


def test_a_password_in_a_url_counts_and_stays_where_the_client_leaves_it(
    caller, origin, client_class
):
    url = origin.route("/", lambda asked: asked.headers["Authorization"])
    plain, client = client_class(), caller(client_class())
    for user in ("ann", "bob", "ann"):
        ours, theirs = (Request.from_url(url.replace("//", f"//{user}:pw@")) for _ in range(2))
        live = client.run(plain.crawl(theirs)).http_response
        assert client.get(ours).text.encode() == client.run(live.read())
        assert ours.loaded_url == theirs.loaded_url
    assert origin.count() == 3 + 2
    client.run(plain.cleanup())


def test_install_does_not_cache_a_miss_a_second_time(caller, origin):
    url = origin.sequence("/", "one", "two")
    with fetchonce.install(ttl="1h"):
        assert caller(HttpxHttpClient(), cache_control="no-store").texts(url, url) == ["one", "two"]
