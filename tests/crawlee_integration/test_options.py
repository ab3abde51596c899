"""The policy that cacheable-crawlee's users know, and options for one request."""

import itertools
import json
import re
from datetime import timedelta
from email.utils import formatdate
from pathlib import Path

import pytest
from crawlee import Request
from crawlee.crawlers import PlaywrightCrawler
from crawlee.http_clients import ImpitHttpClient
from support.origin import HANG_UP, Answer

import fetchonce
from fetchonce import HttpRules
from fetchonce.integrations.crawlee import CacheableCrawlee, make_cacheable

HOUR, DAY = 3600, 86400
CARGO_CULT = "no-store, no-cache, must-revalidate, pre-check=0, post-check=0"
STRICT = {"cache_control": None}


def counting(origin, cache_control=None, **headers):
    visits = itertools.count(1)
    headers |= {"Cache-Control": cache_control} if cache_control else {}
    return origin.route("/", lambda asked: Answer(str(next(visits)), 200, headers))


def cacheable(url, **options):
    """As it comes out of a queue."""
    request = make_cacheable(Request.from_url(url), **options)
    return Request.model_validate_json(request.model_dump_json(by_alias=True))


@pytest.mark.parametrize("per_request", [False, True])
@pytest.mark.parametrize(
    ("options", "said", "good_for"),
    [
        ({}, None, HOUR),
        ({}, "no-cache", HOUR),
        ({}, "private, max-age=600", HOUR + 600),
        ({}, "max-age=600, must-revalidate", 600),
        ({}, "no-store", 0),
        ({}, CARGO_CULT, 0),
        ({"ignore_cargo_cult": True}, CARGO_CULT, HOUR),
        ({"cache_control": "max-stale=600"}, None, 600),
        ({"cache_control": "no-cache"}, "max-age=600", 0),
        ({"public_only": True}, "private, max-age=600", 0),
        ({"public_only": True}, "max-age=60, s-maxage=600", 600),
        (STRICT, None, 0),
        (STRICT, "immutable", DAY),
        (STRICT | {"immutable_min_time_to_live": 600}, "immutable", 600),
        (STRICT | {"immutable_min_time_to_live": timedelta(hours=2)}, "immutable", 2 * HOUR),
        ({"ttl": "7d"}, "no-store", 7 * DAY),
        ({"ttl": timedelta(minutes=10)}, None, 600),
        ({"ttl": "7d", "cache_control": "no-store"}, None, 0),
        ({"ttl": "http"}, "max-age=600", 600),
        ({"ttl": HttpRules("max-stale=600")}, None, 600),
        ({"ttl": {"127.0.0.1": HttpRules("max-stale=600")}}, None, 600),
    ],
)
def test_how_long_a_page_is_good_for(caller, origin, clock, per_request, options, said, good_for):
    url = counting(origin, said)
    client = caller() if per_request else caller(**options)
    request = cacheable(url, **options) if per_request else Request.from_url(url)
    client.get(request)
    if good_for:
        clock.advance(good_for - 60)
        assert client.get(request).text == "1"
        clock.advance(61)
    assert client.get(request).text == "2"
    assert not any("Cache-Control" in asked.headers for asked in origin.requests)


@pytest.mark.parametrize(("options", "days"), [({}, 10), ({"cache_heuristic": 0.5}, 50)])
def test_the_heuristic_lifetime(caller, origin, clock, options, days):
    url = counting(origin, **{"Last-Modified": formatdate(clock.now() - 100 * DAY, usegmt=True)})
    client, texts = caller(**options), []
    for pause in (0, days - 1, 2):
        clock.advance(pause * DAY)
        texts += client.texts(url)
    assert texts == ["1", "1", "2"]


def test_a_bare_max_stale_takes_any_age(caller, origin, clock):
    client, url = caller(cache_control="max-stale"), counting(origin)
    client.get(url)
    clock.advance(1000 * DAY)
    assert client.get(url).text == "1"


def test_a_requests_own_cache_control_is_obeyed_and_sent(caller, origin):
    client, url = caller(), counting(origin)
    client.get(url)
    assert client.get(url, headers={"Cache-Control": "no-cache"}).text == "2"
    assert origin.requests[-1].headers["Cache-Control"] == "no-cache"


@pytest.mark.parametrize("options", [{}, {"ttl": "7d"}])
def test_no_store_neither_reads_nor_writes(caller, origin, options):
    url = counting(origin)
    texts = caller(**options).texts(url, cacheable(url, cache_control="no-store"), url)
    assert texts == ["1", "2", "1"]


def test_a_request_overrides_options_one_by_one(caller, origin, clock):
    url = counting(origin, CARGO_CULT)
    request = make_cacheable(cacheable(url, cache_control="max-stale"), cache_heuristic=0)
    assert request.user_data["$$Cacheable$$"] == {
        "cache_control": "max-stale",
        "cache_heuristic": 0,
    }
    client = caller(ignore_cargo_cult=True)
    client.get(request)
    clock.advance(DAY)
    assert client.get(request).text == "1"


@pytest.mark.parametrize("reject", ["^1", b"^1", re.compile("^ 1", re.VERBOSE)])
def test_a_pattern_survives_the_queue(caller, origin, reject):
    request = cacheable(counting(origin), reject=reject, ttl=float("inf"), ignore={"a", "b"})
    json.dumps(request.user_data["$$Cacheable$$"], allow_nan=False)
    assert caller().texts(request, request, request) == ["1", "2", "2"]


def test_the_environments_ttl_beats_the_default_policy_only(caller, origin, monkeypatch):
    monkeypatch.setenv("FETCHONCE_TTL", "1h")
    url = counting(origin, "no-store")
    assert caller().texts(url, url) + caller(cache_control="max-stale").texts(url) == [
        "1",
        "1",
        "2",
    ]


def test_an_expired_page_is_revalidated(caller, origin, clock, client_class):
    client, url = caller(client_class()), origin.serve("/", "page", etag='"v1"')
    client.get(url)
    clock.advance(2 * HOUR)
    response = client.get(url)
    assert (response.status_code, response.text, response.from_cache) == (200, "page", True)
    assert origin.statuses == [200, 304]


def test_variants_and_punctuation_tell_pages_apart(caller, origin):
    origin.fallback = lambda asked: Answer(
        asked.path + asked.headers["Accept"], headers={"Vary": "Accept"}
    )
    client = caller()
    for path, kind in [*itertools.product(["/a/b", "/ab"], ["text/csv", "text/html"])] * 2:
        assert client.get(origin.url(path), headers={"Accept": kind}).text == path + kind
    assert origin.count() == 4


def test_a_stale_page_is_refreshed_before_the_crawl_ends(caller, origin, clock):
    client, url = caller(**STRICT), counting(origin, "max-age=60, stale-while-revalidate=600")
    client.get(url)
    clock.advance(120)
    assert client.texts(url) == ["1"]
    client.end()
    assert client.texts(url) == ["2"]


@pytest.mark.parametrize("failure", [HANG_UP, Answer("down", 500)])
def test_a_stale_page_stands_in_for_a_failure(caller, origin, clock, failure):
    good = Answer("good", headers={"Cache-Control": "max-age=60, stale-if-error=600"})
    client, url = caller(**STRICT), origin.sequence("/", good, failure)
    client.get(url)
    clock.advance(120)
    assert (client.get(url).cache_status, origin.count() > 1) == ("stale", True)


def test_cache_beats_store_name(caller, origin, tmp_path, storage_folder):
    url = counting(origin)
    caller(cache=tmp_path / "one", store_name="unused").get(url)
    caller(store_name="unused").get(cacheable(url, cache=tmp_path / "two"))
    texts = [fetchonce.fetch(url, cache=tmp_path / name).text for name in ("one", "two")]
    assert (texts, storage_folder.exists()) == (["1", "2"], False)


def test_a_request_may_name_a_store(caller, origin):
    url = counting(origin)
    named = cacheable(url, store_name="apart")
    assert caller().texts(url, named, url, named) == ["1", "2", "1", "2"]


def test_a_store_that_fails_costs_one_warning(caller, origin, storage_folder, caplog):
    Path(storage_folder).write_text("a file, where Crawlee wants a folder")
    url = counting(origin)
    assert caller(store_name="http-cache").texts(url, url) == ["1", "2"]
    assert caplog.text.count("going on without it") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cacheControl": "no-store"}, "did you mean 'cache_control'"),
        ({"ttl": "soon"}, "ttl cannot be"),
        ({"public_only": "yes"}, "public_only cannot be"),
        ({"store_name": "../up"}, "store_name cannot be"),
        ({"render": True}, "render"),
    ],
)
def test_a_bad_option_fails_at_once(options, message):
    with pytest.raises(fetchonce.UsageError, match=message):
        CacheableCrawlee(**options)
    with pytest.raises(fetchonce.UsageError, match=message):
        make_cacheable(Request.from_url("http://127.0.0.1/"), **options)


def test_what_cannot_work_is_refused():
    with pytest.raises(fetchonce.UsageError, match="give it to CacheableCrawlee"):
        make_cacheable(Request.from_url("http://127.0.0.1/"), reject=lambda response: False)
    with pytest.raises(fetchonce.UsageError, match="from_url"):
        make_cacheable("http://127.0.0.1/")
    with pytest.raises(fetchonce.UsageError, match="give verify to the http_client"):
        CacheableCrawlee(ImpitHttpClient(), verify=False)
    with pytest.raises(fetchonce.UsageError, match="for HTTP crawlers"):
        CacheableCrawlee().install(PlaywrightCrawler(configure_logging=False))
