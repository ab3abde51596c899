import itertools
import random
import subprocess
from decimal import Decimal
from fractions import Fraction

import pytest
from support.origin import HANG_UP, Answer, redirect
from support.processes import python, python_line

import fetchonce
from fetchonce import fetcher
from fetchonce.fetcher import WebpageFetch


@pytest.fixture
def url(origin):
    """A page whose text is the number of times that it has been asked for."""
    visits = itertools.count(1)
    return origin.route("/page", lambda asked: str(next(visits)))


def test_a_page_is_kept_for_a_minute(url, clock):
    assert WebpageFetch(url) == "1"
    clock.advance(50)
    assert WebpageFetch(url) == "1"
    clock.advance(11)
    assert WebpageFetch(url) == "2"


def test_the_six_phases_of_the_tour(url, clock):
    texts = []
    for pause, arguments in [
        (0, {}),
        (30, {}),
        (35, {"expirationIntervalMin": 0.1}),
        (10, {}),
        (10, {}),
        (4, {"forceUpdateCache": True}),
    ]:
        clock.advance(pause)
        texts.append(WebpageFetch(url, **arguments))
    assert texts == ["1", "1", "2", "3", "4", "5"]


def test_the_text_is_decoded_by_its_charset(origin):
    headers = {"Content-Type": "text/html; charset=iso-8859-1"}
    url = origin.serve("/", "Grüße\r\n".encode("latin-1"), headers=headers)
    assert [WebpageFetch(url), WebpageFetch(url)] == ["Grüße\r\n"] * 2


def test_cache_headers_and_the_ttl_variable_have_no_say(origin, clock, monkeypatch):
    monkeypatch.setenv("FETCHONCE_TTL", "7d")
    never = origin.serve("/never", "a", headers={"Cache-Control": "no-store"})
    long = origin.serve("/long", "b", headers={"Cache-Control": "max-age=86400"})
    for pause in (0, 1, 61):
        clock.advance(pause)
        assert WebpageFetch(never) + WebpageFetch(long) == "ab"
    assert origin.targets == ["/never", "/long"] * 2


def test_the_call_that_shortens_the_interval_is_judged_by_the_old_one(url, clock):
    WebpageFetch(url)
    clock.advance(30)
    assert WebpageFetch(url, 0.1) == "1"
    assert WebpageFetch(url) == "2"


def test_the_call_that_lengthens_the_interval_is_judged_by_the_old_one(url, clock):
    WebpageFetch(url)
    clock.advance(90)
    assert WebpageFetch(url, 60) == "2"
    clock.advance(3000)
    assert WebpageFetch(url) == "2"


@pytest.mark.parametrize("unset", [None, 0, 0.0])
def test_none_and_zero_leave_the_interval(url, clock, unset):
    WebpageFetch(url, 10)
    clock.advance(300)
    assert [WebpageFetch(url, unset), WebpageFetch(url)] == ["1", "1"]


@pytest.mark.parametrize("minutes", [2.5, Fraction(5, 2), Decimal("2.5")])
def test_minutes_may_be_any_kind_of_number(url, clock, minutes):
    WebpageFetch(url, minutes)
    clock.advance(140)
    assert WebpageFetch(url) == "1"
    clock.advance(11)
    assert WebpageFetch(url) == "2"


def test_an_endless_interval(url, clock):
    WebpageFetch(url, float("inf"))
    clock.advance(1e8)
    assert WebpageFetch(url) == "1"


@pytest.mark.parametrize("minutes", [-1, "5", True, float("nan"), [1]])
def test_a_bad_interval_is_refused_by_name(url, origin, minutes):
    with pytest.raises(fetchonce.UsageError, match="expirationIntervalMin"):
        WebpageFetch(url, minutes)
    assert origin.count() == 0


def test_the_default_is_read_when_a_url_is_first_stored(url, clock, monkeypatch):
    monkeypatch.setattr(fetcher, "cacheExpirationIntervalMinDefault", 10)
    WebpageFetch(url)
    monkeypatch.setattr(fetcher, "cacheExpirationIntervalMinDefault", 0.1)
    WebpageFetch(url + "?other")
    clock.advance(60)
    assert [WebpageFetch(url), WebpageFetch(url + "?other")] == ["1", "3"]


@pytest.mark.parametrize("status", [304, 403, 404, 410, 500])
def test_an_error_page_raises_and_never_replaces_a_good_copy(origin, status):
    url = origin.sequence("/", "good", Answer("bad", status))
    WebpageFetch(url)
    with pytest.raises(fetchonce.HTTPStatusError, match=str(status)):
        WebpageFetch(url, forceUpdateCache=True)
    assert WebpageFetch(url) == "good"


def test_a_redirect_to_an_error_page_never_replaces_a_good_copy(origin):
    url = origin.sequence("/", "good", redirect("/gone"))
    WebpageFetch(url)
    with pytest.raises(fetchonce.HTTPStatusError):
        WebpageFetch(url, forceUpdateCache=True)
    assert WebpageFetch(url) == "good"


def test_a_failed_first_fetch_leaves_only_the_interval(origin, clock):
    url = origin.sequence("/", Answer("not yet", 404), "first", "second")
    with pytest.raises(fetchonce.HTTPStatusError):
        WebpageFetch(url, 10)
    assert WebpageFetch(url) == "first"
    clock.advance(300)
    assert WebpageFetch(url) == "first"


def test_an_expired_page_does_not_hide_a_dead_server(origin, clock):
    url = origin.sequence("/", "good", HANG_UP)
    WebpageFetch(url)
    clock.advance(61)
    with pytest.raises(fetchonce.NetworkError):
        WebpageFetch(url)


def test_a_url_inside_another_is_a_page_of_its_own(origin):
    origin.fallback = lambda asked: asked.target
    paths = ["/abc?d", "/abc", "/ab", "/"] * 2
    assert [WebpageFetch(origin.url(path)) for path in paths] == paths
    assert origin.count() == 4


def test_pages_are_shared_with_fetch(url):
    assert fetchonce.fetch(url).text == WebpageFetch(url) == "1"
    assert WebpageFetch(url + "?b") == fetchonce.fetch(url + "?b").text == "2"


def test_verbose_output_names_each_event(url, clock, capsys, monkeypatch):
    WebpageFetch(url + "?quiet")
    monkeypatch.setattr(fetcher, "verboseOutput", True)
    secret = url + "?api_key=hunter2"
    WebpageFetch(secret)
    WebpageFetch(secret)
    clock.advance(61)
    WebpageFetch(secret)
    WebpageFetch(secret, forceUpdateCache=True)
    fetchonce.fetch(secret).forget()
    WebpageFetch(secret)
    events = ["Cache miss", "Cache hit", "Cache expired", "Update forced", "Cache miss"]
    assert capsys.readouterr().out.splitlines() == [f"{e}: {url}?api_key=***" for e in events]


def test_an_interval_set_on_a_hit_survives_a_sudden_exit(url, clock):
    WebpageFetch(url)
    python(
        "import os, sys, fetchonce; fetchonce.fetcher.WebpageFetch(sys.argv[1], 60); os._exit(0)",
        url,
    )
    clock.advance(3000)
    assert WebpageFetch(url) == "1"


def test_processes_do_not_overwrite_each_other(origin, clock):
    origin.fallback = lambda asked: asked.path
    program = """
        import sys
        from fetchonce import fetcher
        for number in range(20):
            fetcher.WebpageFetch(f"{sys.argv[1]}/{number}", 60)
    """
    writers = [subprocess.Popen(python_line(program, origin.url(f"/{name}"))) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    clock.advance(600)
    paths = [f"/{name}/{number}" for name in "abc" for number in range(20)]
    assert [WebpageFetch(origin.url(path)) for path in paths] == paths
    assert origin.count() == 60


def test_importing_writes_nothing(cache, tmp_path):
    python("from fetchonce import fetcher", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_any_sequence_of_calls_follows_the_rules(origin, clock):
    chance = random.Random(5)
    origin.fallback = lambda asked: str(origin.count())
    pages = {}  # By URL: its text, its age and its interval, in minutes.
    for _ in range(200):
        pause = chance.choice([0, 0, 10, 40])
        clock.advance(pause * 60)
        for page in pages.values():
            page["age"] += pause
        url = origin.url(chance.choice(["/a", "/b", "/c"]))
        minutes, force = chance.choice([None, None, 0, 5, 25, 95]), chance.random() < 0.1
        page = pages.setdefault(url, {"age": float("inf"), "interval": 1})
        if force or page["age"] > page["interval"]:
            page.update(text=str(origin.count() + 1), age=0)
        page["interval"] = minutes or page["interval"]
        assert WebpageFetch(url, minutes, force) == page["text"]
