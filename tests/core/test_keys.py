"""Which requests share an entry."""

import random

import pytest
from ada_url import normalize_url
from support.origin import Answer

import fetchonce


def echo(asked):
    return f"{asked.method} {asked.target} {asked.body.decode()}"


def test_second_fetch_is_a_hit(origin, fetch):
    url = origin.serve("/a", b"hello", headers={"Cache-Control": "no-store"})
    first, second = fetch(url), fetch(url)
    assert (first.cache_status, first.from_cache) == ("miss", False)
    assert (second.cache_status, second.from_cache) == ("hit", True)
    assert (second.content, second.url, second.status_code) == (b"hello", url, 200)
    assert second.fetched_at == first.fetched_at
    assert origin.count() == 1


@pytest.mark.parametrize(
    "queries",
    [
        ["crop=10&rotate=90", "rotate=90&crop=10"],
        ["tag=red&tag=big", "tag=blue&tag=big", "tag=big"],
        ["a=%2F", "a=/", "a", "a=", "a=1+2", "a=1%202"],
        ["key=1", "key=2", "page_token=1", "page_token=2"],
    ],
)
def test_each_query_is_sent_as_written_and_has_its_own_entry(origin, fetch, queries):
    url = origin.route("/q", lambda asked: asked.target)
    for query in queries * 2:
        assert fetch(f"{url}?{query}").text == f"/q?{query}"
    assert origin.count() == len(queries)


def test_spellings_of_one_url_share_an_entry(origin, fetch):
    origin.fallback = echo
    for url in (
        f"http://site.localhost:{origin.port}/caf%C3%A9",
        f"HTTP://SITE.localhost:{origin.port}/x/../café#one",
        f"  http://site.localhost:{origin.port}/./café#two\n",
    ):
        assert fetch(url).text == "GET /caf%C3%A9 "
    assert origin.count() == 1


def test_params_and_a_written_query_are_one_request(origin, fetch):
    url = origin.route("/q", echo)
    fetch(url + "?a=1", params={"b": ["x y", "é"], "c": None})
    assert fetch(url + "?a=1&b=x+y&b=%C3%A9").from_cache


def test_json_bodies_are_keyed_by_their_meaning(origin, fetch):
    url = origin.route("/graphql", echo)

    def post(document):
        return fetch(url, "POST", json=document, cache_post=True).from_cache

    assert not post({"a": 1, "b": [1, 2]})
    assert post({"b": [1, 2], "a": 1})
    assert not post({"a": 1, "b": [2, 1]})
    assert [post([1, 2]), post([1, 2]), post([2, 1]), post(["1", 2])] == [False, True, False, False]
    assert [post({"id": 2**53}), post({"id": 2**53 + 1})] == [False, False]


@pytest.mark.parametrize(
    "body",
    [
        {"data": {"user": "ann", "password": "secret"}},
        {"json": {"account": {"Password": "secret"}}},
        {"json": {"query": "mutation { like(id: 1) }"}},
        {"files": {"passwd": (None, "secret")}},
    ],
)
def test_a_password_or_a_mutation_is_never_a_read(origin, fetch, body):
    url = origin.route("/api", echo)
    statuses = [fetch(url, "POST", cache_post=True, **body).cache_status for _ in range(2)]
    assert statuses == ["bypass", "bypass"]


def test_an_upload_is_keyed_without_its_boundary(origin, fetch):
    url = origin.route("/convert", lambda asked: str(len(asked.body)))
    hits = [
        fetch(url, "POST", files={"f": ("a.txt", text)}, cache_post=True).from_cache
        for text in ("one", "one", "two")
    ]
    assert hits == [False, True, False]


@pytest.mark.parametrize("vary", [{"Vary": "Accept"}, {}])
def test_each_accept_gets_its_own_type(origin, fetch, vary):
    url = origin.route("/data", lambda asked: Answer(asked.headers["Accept"], 200, vary))
    for wanted in ("application/json", "text/csv") * 2:
        assert fetch(url, headers={"Accept": wanted}).text == wanted
    assert origin.count() == 2


@pytest.mark.parametrize(
    "headers",
    [
        {"Accept-Encoding": "gzip"},
        {"Referer": "http://elsewhere.localhost/"},
        {"X-Request-Id": "7", "traceparent": "00-1-2-01"},
        {"Cache-Control": "max-age=9999"},
        {"Accept": "*/*"},
    ],
)
def test_headers_that_do_not_shape_the_answer_are_left_out(origin, fetch, headers):
    url = origin.serve("/a", b"page")
    fetch(url)
    assert fetch(url, headers=headers).from_cache


def test_referer_counts_when_vary_names_it(origin, fetch):
    vary = {"Vary": "Referer"}
    url = origin.route(
        "/img", lambda asked: Answer(asked.headers.get("Referer", "none"), 200, vary)
    )
    for referer in ("http://a/", None, "http://b/") * 2:
        assert fetch(url, headers={"Referer": referer}).text == (referer or "none")
    assert origin.count() == 3


def test_head_and_get_are_apart(origin, fetch):
    url = origin.serve("/a", b"hello")
    answers = [fetch(url, method) for method in ("HEAD", "GET", "HEAD", "GET")]
    assert [answer.content for answer in answers] == [b"", b"hello", b"", b"hello"]
    assert [answer.from_cache for answer in answers] == [False, False, True, True]
    assert answers[2].headers["content-length"] == "5"


def test_an_ignored_parameter_is_sent_but_neither_keyed_nor_stored(origin, fetch, stored_bytes):
    url = origin.serve("/a", b"page")
    fetch(url, params={"q": 1, "api_key": "first-secret"}, ignore=["api_key"])
    assert fetch(url, params={"q": 1, "api_key": "other-secret"}, ignore=["api_key"]).from_cache
    assert origin.targets == ["/a?q=1&api_key=first-secret"]
    assert b"/a?q=1" in stored_bytes()
    assert b"-secret" not in stored_bytes()


@pytest.mark.parametrize("argument", ["headers", "cookies", "json", "data"])
def test_ignore_covers_headers_cookies_and_fields(origin, fetch, argument):
    url = origin.serve("/a", b"page")

    def is_hit(fields):
        return fetch(url, "POST", cache_post=True, ignore="nonce", **{argument: fields}).from_cache

    assert not is_hit({"q": "1", "Nonce": "1"})
    assert is_hit({"q": "1", "Nonce": "2"})
    assert not is_hit({"q": "2", "Nonce": "2"})


CREDENTIALS = {
    "bearer": lambda secret: {"headers": {"Authorization": f"Bearer {secret}"}},
    "api key": lambda secret: {"headers": {"X-Api-Key": secret}},
    "cookie": lambda secret: {"cookies": {"sid": secret}},
    "basic": lambda secret: {"auth": ("ann", secret)},
    "parameter": lambda secret: {"params": {"access_token": secret}},
}


@pytest.mark.parametrize("kind", CREDENTIALS)
@pytest.mark.parametrize("ttl", ["1h", "http"])
def test_each_caller_gets_its_own_answer(origin, fetch, stored_bytes, kind, ttl):
    fresh = {"Cache-Control": "max-age=600"}
    url = origin.route("/me", lambda asked: Answer(str(origin.count()), 200, fresh))
    callers = [CREDENTIALS[kind]("hunter-one"), CREDENTIALS[kind]("hunter-two"), {}]
    assert [fetch(url, ttl=ttl, **caller).text for caller in callers * 2] == ["1", "2", "3"] * 2
    assert b"hunter" not in stored_bytes()


@pytest.mark.parametrize("kind", CREDENTIALS)
def test_an_identity_stands_for_rotating_credentials(origin, fetch, kind):
    url = origin.route("/me", lambda asked: str(origin.count()))
    assert fetch(url, identity="ann", **CREDENTIALS[kind]("monday")).text == "1"
    assert fetch(url, identity="ann", **CREDENTIALS[kind]("tuesday")).text == "1"
    assert fetch(url, identity="bob", **CREDENTIALS[kind]("tuesday")).text == "2"
    assert fetch(url).text == "3"


def test_userinfo_is_basic_authentication(origin, fetch, stored_bytes):
    url = origin.route("/me", lambda asked: asked.headers.get("Authorization", "nobody"))
    response = fetch(url.replace("//", "//ann:hunter%402@"))
    assert (response.text, response.url) == ("Basic YW5uOmh1bnRlckAy", url)
    assert fetch(url, auth=("ann", "hunter@2")).from_cache
    assert fetch(url).text == "nobody"
    assert b"hunter" not in stored_bytes()


def test_a_named_secret_is_stored_nowhere(origin, fetch, stored_bytes):
    origin.fallback = lambda asked: "ok"
    assert not fetch(origin.url("/bot/hunter2/me"), secrets=["hunter2"]).from_cache
    assert fetch(origin.url("/bot/hunter2/me"), secrets=["hunter2"]).from_cache
    assert not fetch(origin.url("/bot/hunter3/me"), secrets=["hunter3"]).from_cache
    assert b"hunter" not in stored_bytes()


def test_a_url_is_spelled_as_a_browser_spells_it(origin):
    choose = random.Random(5)
    pieces = [*"ab/.%?&=#;:@ '\"<>`{}|^[]\\\té~!$()*+,-_", "%2e", "%2E", "..", "/./", "%41"]
    with fetchonce.Client() as client:
        for _ in range(600):
            written = origin.url("/") + "".join(choose.choices(pieces, k=choose.randrange(7)))
            assert client.fetch(written).url == normalize_url(written).partition("#")[0], written


@pytest.mark.parametrize(
    ("field", "status"), [("user[pass]", "bypass"), ("login_pw", "bypass"), ("bypass", "miss")]
)
def test_a_password_field_with_a_prefix(origin, field, status):
    page = fetchonce.fetch(origin.serve("/a"), "POST", data={field: "1"}, cache_post=True)
    assert page.cache_status == status
