"""What is stored, and for how long it is used."""

import re
from datetime import timedelta

import pytest
from support.origin import HANG_UP, Answer, redirect

import fetchonce


def counter(origin, path="/n"):
    return origin.route(path, lambda asked: str(origin.count(path)))


@pytest.mark.parametrize("ttl", [90, "90s", "1.5 min", "1m30s", timedelta(seconds=90)])
def test_a_copy_lasts_for_its_ttl(origin, fetch, clock, ttl):
    url = counter(origin)
    fetch(url, ttl=ttl)
    clock.advance(60)
    assert fetch(url, ttl=ttl).text == "1"
    clock.advance(31)
    assert fetch(url, ttl=ttl).text == "2"


def test_ttl_is_judged_when_reading(origin, fetch, clock):
    url = counter(origin)
    fetch(url, ttl="1s")
    clock.advance(5 * 3600)
    assert fetch(url, ttl="forever").text == "1"
    assert fetch(url).text == "2"


def test_ttl_by_url(origin, fetch, clock):
    api, page = counter(origin, "/api/n"), counter(origin, "/page")
    ttl = {"*/api/*": "1m", "*": "7d"}
    for _ in range(2):
        texts = [fetch(url, ttl=ttl).text for url in (api, page)]
        clock.advance(7200)
    assert texts == ["2", "1"]


def test_an_expired_entry_is_revalidated(origin, fetch, clock):
    url = origin.serve("/a", b"hello", etag='"v1"')
    first = fetch(url)
    clock.advance(3601)
    confirmed = fetch(url)
    assert (confirmed.cache_status, confirmed.content) == ("revalidated", b"hello")
    assert (confirmed.status_code, confirmed.changed) == (200, False)
    assert confirmed.fetched_at > first.fetched_at
    assert fetch(url).cache_status == "hit"
    assert origin.statuses == [200, 304]


def test_last_modified_is_a_validator_too(origin, fetch):
    date = "Mon, 01 Jan 2024 00:00:00 GMT"
    url = origin.sequence("/a", Answer(b"page", 200, {"Last-Modified": date}), Answer(status=304))
    assert [fetch(url, ttl=0).content for _ in range(2)] == [b"page", b"page"]
    assert origin.requests[1].headers["If-Modified-Since"] == date


def test_a_callers_own_condition_gets_the_servers_304(origin, fetch):
    url = origin.serve("/a", b"hello", etag='"v1"')
    fetch(url)
    assert fetch(url, headers={"If-None-Match": '"v1"'}).status_code == 304
    assert fetch(url).content == b"hello"


def test_changed_and_refresh(origin, fetch):
    url = origin.sequence("/a", "one", "one", "two")
    assert [fetch(url, refresh=True).changed for _ in range(3)] == [False, False, True]
    assert fetch(url).text == "two"


def test_forget_removes_a_response_and_its_redirects(origin, fetch):
    origin.serve("/new", b"page")
    url = origin.route("/old", lambda asked: redirect("/new", 301))
    fetch(url)
    fetch(url).forget()
    fetch(url)
    assert origin.targets == ["/old", "/new"] * 2


@pytest.mark.parametrize("status", [200, 203, 204, 404, 410])
def test_statuses_that_are_stored(origin, fetch, status):
    url = origin.serve("/a", status=status)
    assert [(r.status_code, r.from_cache) for r in (fetch(url), fetch(url))] == [
        (status, False),
        (status, True),
    ]


@pytest.mark.parametrize("status", [202, 206, 400, 401, 403, 429, 500, 503])
def test_a_failure_is_not_stored_and_replaces_nothing(origin, fetch, status):
    url = origin.sequence("/a", Answer("bad", status), "good", Answer("bad", status))
    assert fetch(url, retries=0).status_code == status
    assert fetch(url).text == "good"
    assert fetch(url, refresh=True, retries=0).status_code == status
    assert fetch(url).text == "good"


def test_a_requests_no_cache_and_no_store_are_obeyed(origin, fetch):
    url = counter(origin)
    assert fetch(url).text == "1"
    unstored = fetch(url, headers={"Cache-Control": "no-store"})
    assert (unstored.text, unstored.cache_status) == ("2", "bypass")
    assert fetch(url).text == "1"
    assert fetch(url, headers={"Cache-Control": "no-cache"}).text == "3"
    assert fetch(url).text == "3"


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_successful_write_expires_every_variant_of_its_url(origin, fetch, method):
    url = origin.sequence("/a", "old", "alt", Answer(status=500), Answer(status=204), "new")
    german = {"Accept-Language": "de"}
    assert (fetch(url).text, fetch(url, headers=german).text) == ("old", "alt")
    assert fetch(url, method).status_code == 500
    assert fetch(url).text == "old"
    assert fetch(url, method).cache_status == "bypass"
    assert (fetch(url, ttl="forever").text, fetch(url, headers=german).text) == ("new", "new")


def test_offline_takes_any_copy_and_never_the_network(origin, fetch, clock):
    url = counter(origin)
    fetch(url)
    clock.advance(10**7)
    response = fetch(url, offline=True, refresh=True, ttl=0, headers={"Cache-Control": "no-store"})
    assert (response.text, response.from_cache) == ("1", True)
    for arguments in ((url + "?token=hunter2",), (url, "POST")):
        with pytest.raises(fetchonce.NotCached) as caught:
            fetch(*arguments, offline=True)
        assert "hunter2" not in str(caught.value)
    assert origin.count() == 1


@pytest.mark.parametrize("failure", [Answer("down", 503), HANG_UP])
def test_stale_if_error(origin, fetch, clock, failure):
    url = origin.sequence("/a", "good", failure)
    fetch(url)
    clock.advance(3600 + 120)
    for window in (True, "5m"):
        response = fetch(url, stale_if_error=window, retries=0)
        assert (response.text, response.cache_status) == ("good", "stale")
    if failure is HANG_UP:
        with pytest.raises(fetchonce.NetworkError):
            fetch(url, stale_if_error="1m", retries=0)
    else:
        assert fetch(url, stale_if_error="1m", retries=0).status_code == 503


def test_stale_while_revalidate(origin, new_client, clock):
    url = counter(origin)
    with new_client(stale_while_revalidate="10m") as client:
        client.fetch(url)
        clock.advance(3700)
        response = client.fetch(url)
        assert (response.text, response.cache_status) == ("1", "stale")
    with new_client(stale_while_revalidate="10m") as client:
        assert client.fetch(url).text == "2"
        clock.advance(3600 + 601)
        assert client.fetch(url).text == "3"


@pytest.mark.parametrize(
    "reject", ["capt?cha", re.compile("CAPTCHA", re.I), b"captcha", lambda r: "captcha" in r.text]
)
def test_a_rejected_page_is_returned_but_not_stored(origin, fetch, reject):
    url = origin.sequence("/a", "a captcha", "the page")
    assert [fetch(url, reject=reject).text for _ in range(3)] == ["a captcha"] + ["the page"] * 2
    assert origin.count() == 2


def test_a_stored_page_that_is_rejected_is_a_miss(origin, fetch):
    url = origin.sequence("/a", "a captcha", "the page")
    fetch(url)
    assert fetch(url, reject="captcha").text == "the page"


@pytest.mark.parametrize("first_options", [{"reject": "captcha"}, {}])
def test_redirects_to_a_rejected_page_are_not_kept(origin, fetch, first_options):
    origin.serve("/blocked", "a captcha")
    url = origin.sequence("/a", redirect("/blocked"), "the page")
    assert fetch(url, **first_options).text == "a captcha"
    assert fetch(url, reject="captcha").text == "the page"


def test_a_range_is_never_taken_for_the_whole(origin, fetch):
    def handler(asked):
        if "Range" in asked.headers:
            return Answer(b"012", 206, {"Content-Range": "bytes 0-2/10"})
        return Answer(b"0123456789", 200, {"Accept-Ranges": "bytes"})

    url = origin.route("/a", handler)
    assert fetch(url, headers={"Range": "bytes=0-2"}).content == b"012"
    assert fetch(url).content == b"0123456789"
    part = fetch(url, headers={"Range": "bytes=-4"})
    assert (part.status_code, part.content, part.from_cache) == (206, b"6789", True)
    assert part.headers["content-range"] == "bytes 6-9/10"


@pytest.mark.parametrize(
    "glob", ["*/Große Städte/*", "*Liste*", "münchen.localhost", "XN--MNCHEN-3YA.localhost/Gro*"]
)
def test_a_glob_is_written_as_the_url_is(origin, glob):
    origin.fallback = lambda asked: "page"
    url = origin.url("/Große Städte/Liste", "münchen.localhost")
    fetchonce.fetch(url)
    assert not fetchonce.fetch(url, ttl={glob: 0}).from_cache
    assert fetchonce.fetch(url, ttl={glob + "x": 0}).from_cache
