"""`ttl="http"`: the server's headers decide."""

import time
from email.utils import formatdate

import pytest
from support.origin import HANG_UP, Answer

import fetchonce
from fetchonce import HttpRules


def date(offset=0):
    return formatdate(time.time() + offset, usegmt=True)


def lifetime_is(seconds, url, fetch, clock, **options):
    """Whether a response is a hit until shortly before that age, and not after it."""
    options.setdefault("ttl", "http")
    assert fetch(url, **options).ok
    if seconds:
        clock.advance(seconds - 30)
        if fetch(url, **options).cache_status != "hit":
            return False
        clock.advance(31)
    return fetch(url, **options).cache_status != "hit"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Cache-Control": "max-age=600"}, 600),
        ({"Cache-Control": 'private, MAX-AGE="600", s-maxage=5'}, 600),
        ({"Cache-Control": "max-age=600", "Age": "200"}, 400),
        ({"Cache-Control": "max-age=600", "Date": -200}, 400),
        ({"Cache-Control": "max-age=600", "Expires": -5}, 600),
        ({"Date": 0, "Expires": 600}, 600),
        ({"Date": 0, "Last-Modified": -6000}, 600),
        ({"Cache-Control": "immutable"}, 86400),
        ({"Cache-Control": "max-age=600, no-cache"}, 0),
        ({"Cache-Control": "max-age=600, no-store"}, 0),
        ({"Cache-Control": "max-age=600", "Vary": "*"}, 0),
        ({"Cache-Control": "max-age=10min"}, 0),
        ({"Expires": "-1", "Last-Modified": -6000}, 0),
        ({"Expires": "", "Last-Modified": -6000}, 0),
        ({}, 0),
    ],
)
def test_lifetimes(origin, fetch, clock, headers, seconds):
    dated = {name: date(v) if isinstance(v, int) else v for name, v in headers.items()}
    assert lifetime_is(seconds, origin.serve("/a", b"page", headers=dated), fetch, clock)


@pytest.mark.parametrize(
    ("rules", "said", "seconds"),
    [
        (HttpRules(public_only=True), "private, max-age=600", 0),
        (HttpRules(public_only=True), "max-age=600, s-maxage=100", 100),
        (HttpRules(cache_control="max-stale=300"), "max-age=600", 900),
        (HttpRules(cache_control="max-stale=300"), "no-cache", 300),
        (HttpRules(cache_control="max-stale=300"), "max-age=600, must-revalidate", 600),
        (HttpRules(immutable_min_time_to_live="5m"), "immutable", 300),
        (HttpRules(ignore_cargo_cult=True), "no-store, pre-check=0, post-check=0, max-age=90", 90),
    ],
)
def test_the_fields_of_http_rules(origin, fetch, clock, rules, said, seconds):
    url = origin.serve("/a", b"page", headers={"Cache-Control": said})
    assert lifetime_is(seconds, url, fetch, clock, ttl=rules)


@pytest.mark.parametrize(("asked", "seconds"), [("max-age=100", 100), ("min-fresh=200", 400)])
def test_request_directives(origin, fetch, clock, asked, seconds):
    url = origin.serve("/a", b"page", headers={"Cache-Control": "max-age=600"})
    assert lifetime_is(seconds, url, fetch, clock, headers={"Cache-Control": asked})


def test_only_if_cached_never_asks(origin, fetch):
    response = fetch(origin.url(), ttl="http", headers={"Cache-Control": "only-if-cached"})
    assert (response.status_code, origin.count()) == (504, 0)


@pytest.mark.parametrize("zone", ["XXX+8", "YYY-9"])
def test_the_local_zone_does_not_matter(origin, fetch, clock, monkeypatch, zone):
    retime = getattr(time, "tzset", lambda: None)
    url = origin.serve("/a", b"page", headers={"Date": date(), "Expires": date(3600)})
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            retime()
            assert lifetime_is(3600, url, fetch, clock)
    finally:
        retime()


def test_a_304_updates_the_stored_headers(origin, new_client, clock):
    def handler(asked):
        is_known = "If-None-Match" in asked.headers
        said = {
            "ETag": '"1"',
            "Date": date(),
            "Cache-Control": f"max-age={600 if is_known else 60}",
        }
        return Answer(b"page", 304 if is_known else 200, said)

    url = origin.route("/a", handler)
    for step in (0, 61, 560):
        clock.advance(step)
        with new_client(ttl="http") as client:
            response = client.fetch(url)
    assert origin.statuses == [200, 304]
    assert (response.content, response.headers["cache-control"]) == (b"page", "max-age=600")
    assert 560 <= int(response.headers["age"]) < 600


def test_vary_alone_tells_variants_apart(origin, fetch):
    url = origin.serve("/a", b"page", headers={"Cache-Control": "max-age=600", "Vary": "X-One"})

    def is_hit(one, two):
        return fetch(url, ttl="http", headers={"X-One": one, "X-Two": two}).from_cache

    assert [is_hit("a", "a"), is_hit("a", "b"), is_hit("b", "a")] == [False, True, False]


def test_what_a_duration_stored_is_judged_by_the_rules(origin, fetch):
    url = origin.serve("/a", b"page", headers={"Cache-Control": "no-store, max-age=600"})
    fetch(url)
    assert not fetch(url, ttl="http").from_cache


def test_stale_answers_when_disconnected_unless_forbidden(origin, fetch, clock):
    lax = origin.sequence("/a", Answer("a", 200, {"Cache-Control": "max-age=1"}), HANG_UP)
    said = {"Cache-Control": "max-age=1, must-revalidate"}
    strict = origin.sequence("/b", Answer("b", 200, said), HANG_UP)
    for url in (lax, strict):
        fetch(url, ttl="http")
    clock.advance(5)
    assert fetch(lax, ttl="http", retries=0).cache_status == "stale"
    with pytest.raises(fetchonce.NetworkError):
        fetch(strict, ttl="http", retries=0)


def test_the_servers_stale_if_error(origin, fetch, clock):
    said = {"Cache-Control": "max-age=1, stale-if-error=100"}
    url = origin.sequence("/a", Answer("good", 200, said), Answer(status=500))
    statuses = []
    for _ in range(3):
        statuses.append(fetch(url, ttl="http").status_code)
        clock.advance(60)
    assert statuses == [200, 200, 500]


def test_a_write_invalidates_the_urls_that_it_names(origin, fetch):
    page = origin.serve("/item", b"page", headers={"Cache-Control": "max-age=600"})
    fetch(page, ttl="http")
    fetch(origin.serve("/items", status=201, headers={"Location": "/item"}), "POST", ttl="http")
    assert not fetch(page, ttl="http").from_cache


def test_a_bad_field_is_refused_by_name():
    with pytest.raises(fetchonce.UsageError, match="cache_heuristic"):
        HttpRules(cache_heuristic=-1)
