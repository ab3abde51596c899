"""Request arguments, options and the environment."""

import email
import io
from http.cookiejar import CookieJar

import httpx
import pytest
import requests

import fetchonce


@pytest.mark.parametrize(
    ("arguments", "body", "content_type"),
    [
        ({"data": {"a": [1, 2], "b": "x y", "c": None}}, b"a=1&a=2&b=x+y", "urlencoded"),
        ({"data": [("a", "é")]}, b"a=%C3%A9", "urlencoded"),
        ({"data": "é\0"}, "é\0".encode(), None),
        ({"data": [b"one", b"two"]}, b"onetwo", None),
        ({"json": {"a": None}}, b'{"a": null}', "json"),
        ({"json": False, "headers": {"content-type": "text/own"}}, b"false", "own"),
        ({}, b"", None),
    ],
)
def test_bodies(origin, fetch, arguments, body, content_type):
    fetch(origin.serve("/a"), method="put", **arguments)
    [asked] = origin.requests
    assert (asked.method, asked.body) == ("PUT", body)
    assert asked.headers.get("Content-Type", "absent").endswith(content_type or "absent")


def test_files(origin, fetch):
    files = {"one": ('a"b.txt', b"\0\xff"), "two": io.BytesIO(b"two")}
    fetch(origin.serve("/a"), "POST", data={"note": "hi"}, files=files)
    [asked] = origin.requests
    head = f"Content-Type: {asked.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + asked.body).get_payload()
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in parts] == [
        (None, b"hi"),
        ("a%22b.txt", b"\0\xff"),
        ("two", b"two"),
    ]


def test_a_call_adds_to_its_clients_request(origin, new_client):
    client = new_client(headers={"X-A": "1", "X-B": "1", "X-C": "1"}, params={"p": 1, "q": 1})
    headers = [("x-a", "2"), ("x-a", "3"), ("X-B", None), ("X-Empty", "")]
    client.fetch(origin.serve("/a") + "?own=0", headers=headers, params={"q": True})
    [asked] = origin.requests
    assert asked.target == "/a?own=0&p=1&q=true"
    values = [asked.headers.get_all(name) for name in ("X-A", "X-B", "X-C", "X-Empty")]
    assert values == [["2", "3"], None, ["1"], [""]]


def test_auth_and_jars_of_requests(origin, fetch):
    jar = CookieJar()
    for name, domain in (("mine", "127.0.0.1"), ("foreign", "example.org")):
        jar.set_cookie(requests.cookies.create_cookie(name, "1", domain=domain))
    fetch(origin.serve("/a"), auth=requests.auth.HTTPBasicAuth("a", "b"), cookies=jar)
    [asked] = origin.requests
    assert (asked.headers["Authorization"], asked.cookies) == ("Basic YTpi", {"mine": "1"})


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"tll": 5}, "did you mean 'ttl'"),
        ({"header": {}}, "did you mean 'headers'"),
        ({"allow_redirects": False}, "follow_redirects"),
        ({"ttl": "soon"}, "ttl"),
        ({"ttl": -1}, "ttl"),
        ({"ttl": float("nan")}, "ttl"),
        ({"rate": "5/fortnight"}, "rate"),
        ({"rate": "0/s"}, "rate"),
        ({"retries": -1}, "retries"),
        ({"max_size": "lots"}, "max_size"),
        ({"reject": "("}, "reject"),
        ({"offline": "perhaps"}, "offline"),
        ({"timeout": 0}, "timeout"),
        ({"cache": 7}, "cache"),
        ({"cache": "redis:/:hunter2@127.0.0.1"}, "redis"),
        ({"cache": "memcached://ann:hunter2@127.0.0.1"}, "cache"),
        ({"method": "GET / HTTP/1.1\r\nX:"}, "method"),
        ({"headers": {"X-A": "hunter2\r\nX-B: 1"}}, "X-A"),
        ({"headers": {"X-A: hunter2": "1"}}, "header name"),
        ({"headers": "X-A: hunter2"}, "headers"),
        ({"cookies": {"a": "hunter2; admin=1"}}, "cookie"),
        ({"json": {1, 2}}, "json"),
        ({"auth": "hunter2"}, "auth"),
        ({"auth": httpx.DigestAuth("a", "hunter2")}, "integrations.httpx"),
        ({"method": "http://example.org/?api_key=hunter2"}, "method"),
        ({"ttl": 10**400}, "ttl"),
        ({"secrets": "hunter2\ud800"}, "secrets"),
        ({"auth": requests.auth.HTTPDigestAuth("a", "hunter2")}, "integrations.requests"),
    ],
)
def test_bad_arguments_fail_at_once_by_name(origin, fetch, arguments, named):
    with pytest.raises(fetchonce.UsageError, match=named) as caught:
        fetch(origin.url(), **arguments)
    assert "hunter2" not in str(caught.value)
    assert origin.count() == 0


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("example.org/a", "no scheme"),
        ("file:///nowhere", "only http and https"),
        ("http://", "not a valid URL"),
        ("http://ann:hunter2@[", "not a valid URL"),
        ("", "not a valid URL"),
        (None, "must be a string"),
    ],
)
def test_bad_urls(fetch, url, cause):
    with pytest.raises(fetchonce.InvalidURL, match=cause) as caught:
        fetch(url)
    assert "hunter2" not in str(caught.value)


def test_call_beats_client_beats_environment(origin, new_client, monkeypatch):
    url = origin.serve("/a")
    fetchonce.fetch(url)
    monkeypatch.setenv("FETCHONCE_TTL", "0")
    assert not fetchonce.fetch(url).from_cache
    assert not new_client().fetch(url).from_cache
    assert new_client(ttl="1h").fetch(url).from_cache
    assert not new_client(ttl="1h").fetch(url, ttl=0).from_cache
    monkeypatch.setenv("FETCHONCE_OFFLINE", "1")
    with pytest.raises(fetchonce.NotCached):
        new_client().fetch(url + "?new", offline=None)
    monkeypatch.setenv("FETCHONCE_TTL", "soon")
    with pytest.raises(fetchonce.UsageError, match="FETCHONCE_TTL"):
        new_client()


def test_a_relative_cache_is_where_the_client_was_made(origin, new_client, tmp_path, monkeypatch):
    url = origin.serve("/a")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    client = new_client(cache="./own")
    assert not fetchonce.fetch(url, cache="own").from_cache
    monkeypatch.chdir("elsewhere")
    assert client.fetch(url, ttl="2h").from_cache
    assert not fetchonce.fetch(url, cache="own").from_cache


def test_auth_and_timeout_of_httpx(origin, fetch):
    fetch(origin.serve("/a"), auth=httpx.BasicAuth("a", "b"), timeout=httpx.Timeout(20))
    assert origin.requests[0].headers["Authorization"] == "Basic YTpi"


def test_a_line_of_a_file_is_a_url(origin, fetch):
    url = origin.serve("/a")
    assert fetch(f"\ufeff{url}\r\n").url == url


def test_the_method_in_the_urls_place_is_explained(origin):
    with pytest.raises(fetchonce.InvalidURL, match="URL comes before the method"):
        fetchonce.fetch("POST", "GET")


def test_a_file_name_in_bytes(origin):
    fetchonce.fetch(origin.url(), "POST", files={"f": (b"a.txt", b"text")})
    assert b'filename="a.txt"\r\nContent-Type: text/plain' in origin.requests[0].body


def test_a_list_named_in_a_call_is_read_on_every_call(origin, tmp_path):
    url, rules = origin.serve("/a"), tmp_path / "rules.txt"
    rules.write_text("||ads.localhost^")
    fetchonce.fetch(url, adblock=rules)
    rules.unlink()
    with pytest.raises(fetchonce.UsageError, match="adblock"):
        fetchonce.fetch(url, adblock=rules)
