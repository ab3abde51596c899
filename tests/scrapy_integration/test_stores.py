"""Crawls on Mokeskin, played by a loopback server that speaks its protocol, and on Redis."""

import json
import logging
from urllib.parse import unquote

import pytest
from support.origin import HANG_UP, Answer
from support.redis_server import new_redis, redis_server  # noqa: F401

API_KEY = "s3cret&k=y/+"


class Mokeskin:
    def __init__(self, server):
        self.server = server
        self.items = {}
        self.settings = {
            "MOKESKIN_HOST": server.url("/ignored/path"),
            "MOKESKIN_API_KEY": API_KEY,
            "cache_object_enabled": True,
        }
        server.fallback = self.answer

    def answer(self, asked):
        if asked.query.get("api_key") != API_KEY:
            return reply(403, {}, "forbidden", "forbidden")
        if "tag" not in asked.query:
            return Answer("Internal Server Error", 500)
        prefix = asked.query["tag"] + "-"
        if (asked.method, asked.path) == ("POST", "/items"):
            item = json.loads(asked.body)
            assert asked.headers["Content-Type"] == "application/json"
            assert item["exp"] is None or type(item["exp"]) is int
            self.items[prefix + item["key"]] = item
            return reply(201, {"key": prefix + item["key"]})
        key = prefix + unquote(asked.path.removeprefix("/items/"))
        if asked.method == "DELETE":
            self.items.pop(key, None)
            return reply(200, {})
        if key not in self.items:
            return reply(404, {}, "Not found", "unknown")
        return reply(200, {"data": self.items[key]["data"], "key": key})


def reply(code, data, message="All OK", status="success"):
    return Answer({"message": message, "data": data, "status": status}, code)


@pytest.fixture
def mokeskin(new_origin):
    return Mokeskin(new_origin())


def test_mokeskin_holds_responses_and_outputs(origin, mokeskin, crawl, cache, caplog):
    caplog.set_level(logging.DEBUG)
    url = origin.url("/a b?c=d/e")
    origin.fallback = lambda asked: "é"
    cold, warm = crawl(url, **mokeskin.settings), crawl(url, **mokeskin.settings)
    assert cold.items == warm.items == [{"text": "é"}]
    assert (warm.cache, warm.objects, origin.count()) == ({"hit": 1}, {"replayed": 1}, 1)
    assert len(mokeskin.items) == 2 and not cache.exists()
    assert all(key.startswith("scrapy_spiders-") for key in mokeskin.items)
    assert all(item["exp"] >= 21600 for item in mokeskin.items.values())
    assert "s3cret" not in caplog.text


def test_tags_keep_crawls_apart_and_a_ttl_of_zero_never_expires(origin, mokeskin, crawl):
    url = origin.serve("/a")
    for tag in ("one", "two & three"):
        run = crawl(url, MOKESKIN_TAG_NAME=tag, MOKESKIN_TTL=0, **mokeskin.settings)
        assert run.cache == {"miss": 1}
    assert {key.partition("-")[0] for key in mokeskin.items} == {"one", "two & three"}
    assert {item["exp"] for item in mokeskin.items.values()} == {None}


@pytest.mark.parametrize(
    "answer, cause",
    [
        (HANG_UP, "did not answer"),
        (reply(403, {}), "refused MOKESKIN_API_KEY"),
        (Answer(f"no such route: ?api_key={API_KEY}", 500), "answered 500"),
        (Answer("<html>"), "not a value"),
        (reply(200, {"data": [1]}), "not a value"),
        (reply(200, {"data": {"base64": "AAAA" * 40}}), "damaged"),
    ],
)
def test_a_failing_mokeskin_costs_one_warning(origin, mokeskin, texts, caplog, answer, cause):
    mokeskin.server.fallback = lambda asked: answer
    urls = [origin.serve(f"/{name}", name) for name in "abc"]
    assert texts(*urls, **mokeskin.settings) == ["a", "b", "c"]
    (warning,) = [record.getMessage() for record in caplog.records if record.name == "fetchonce"]
    assert cause in warning and "s3cret" not in caplog.text


def test_a_value_that_mokeskin_dropped_is_made_again(origin, mokeskin, crawl):
    url = origin.serve("/a", "a")
    crawl(url, **mokeskin.settings)
    page, output = mokeskin.items
    del mokeskin.items[page]
    assert crawl(url, **mokeskin.settings).objects == {"replayed": 1}
    del mokeskin.items[output]
    assert crawl(url, **mokeskin.settings).objects == {"parsed": 1}
    assert origin.count() == 2


def test_redis_holds_responses_and_outputs(origin, crawl, redis_server):  # noqa: F811
    urls = [origin.serve(f"/{number}", "x") for number in range(4)]
    crawl(*urls, FETCHONCE_CACHE=redis_server.url, cache_object_enabled=True)
    warm = crawl(*urls, FETCHONCE_CACHE=redis_server.url, cache_object_enabled=True)
    assert (warm.cache, warm.objects) == ({"hit": 4}, {"replayed": 4})
