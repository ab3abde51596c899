"""The object cache's settings, attributes and meta keys, and when it does not replay."""

import asyncio
import functools
import logging
import threading

import pytest
import requests
import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.loader import ItemLoader
from support.origin import Answer, redirect
from support.processes import command

HOUR = 3600


class Cached(scrapy.Spider):
    name = "cached"
    cache_object_enabled = True

    def parse(self, response):
        self.logger.warning("parse ran")
        yield {"text": response.body.decode()}


def spider_of(callback, **attributes):
    return type("Made", (Cached,), {"parse": callback, **attributes})


def test_a_replay_skips_the_download_and_the_callback(origin, crawl, caplog):
    url = origin.serve("/a", "a")
    cold, warm = crawl(url, spider=Cached), crawl(url, spider=Cached)
    assert cold.items == warm.items == [{"text": "a"}]
    assert (cold.objects, warm.objects) == ({"parsed": 1}, {"replayed": 1})
    assert (origin.count(), caplog.text.count("parse ran")) == (1, 1)


@pytest.mark.parametrize(
    "attribute, in_meta, is_on",
    [
        (None, None, False),
        (True, None, True),
        (False, True, True),
        (True, False, False),
        ("False", None, False),
        ("1", None, True),
    ],
)
def test_meta_beats_the_attribute(origin, crawl, attribute, in_meta, is_on):
    request = Request(origin.serve("/a"), meta={"cache_object_enabled": in_meta})
    run = crawl(request, spider=Cached, cache_object_enabled=attribute)
    assert run.objects == ({"parsed": 1} if is_on else {})


@pytest.mark.parametrize(
    "meta, named, fresh_for",
    [
        ({}, {}, 6 * HOUR),
        ({}, {"cache_object_enabled": False, "MOKESKIN_TTL": 9 * HOUR}, HOUR),
        ({}, {"MOKESKIN_TTL": "7200"}, 2 * HOUR),
        ({}, {"MOKESKIN_TTL": 2 * HOUR, "mokeskin_ttl": 3 * HOUR}, 3 * HOUR),
        ({"mokeskin_ttl": 4 * HOUR}, {"mokeskin_ttl": 0}, 4 * HOUR),
        ({"mokeskin_ttl": 4 * HOUR}, {"FETCHONCE_TTL": "5h"}, 5 * HOUR),
        ({"mokeskin_ttl": 0}, {"mokeskin_ttl": 60}, None),
    ],
)
def test_which_ttl_counts(origin, crawl, clock, meta, named, fresh_for):
    request = Request(origin.serve("/a"), meta=meta)
    asked = []
    for seconds in (0, (fresh_for or 10**9) - 600, 1200):
        clock.advance(seconds)
        crawl(request, spider=Cached, **named)
        asked.append(origin.count())
    assert asked == [1, 1, 2 if fresh_for else 1]


def test_an_expired_page_is_parsed_again_only_if_it_changed(origin, crawl):
    dated = [Answer(text, headers={"Date": day}) for day, text in enumerate("aab")]
    url = origin.sequence("/a", *dated)
    runs = [crawl(url, spider=Cached, FETCHONCE_TTL=0) for _ in dated]
    assert [run.objects for run in runs] == [{"parsed": 1}, {"replayed": 1}, {"parsed": 1}]
    assert [run.items[0]["text"] for run in runs] == ["a", "a", "b"]


@pytest.mark.parametrize(
    "read",
    [
        lambda response: response.headers.get("X-Count"),
        lambda response: dict(response.headers.items()),
        lambda response: response.request.headers.get("Referer"),
        lambda response: response.meta["number"],
        lambda response: dict(response.meta)["number"],
        lambda response: response.meta.copy()["number"],
        lambda response: {**response.meta}["number"],
        lambda response: response.request.replace().meta["number"],
        lambda response: response.request.priority,
        lambda response: response.headers,
        lambda response: response.meta,
    ],
)
def test_what_a_callback_reads_counts_and_nothing_else(origin, crawl, read):
    url = origin.route("/a", lambda asked: Answer("same", headers={"X-Count": origin.count()}))
    reader = spider_of(lambda self, response: {"read": read(response)})

    def run(number, spider):
        headers, meta = {"Referer": origin.url(f"/{number}")}, {"number": number}
        request = Request(url, headers=headers, meta=meta, priority=number)
        return crawl(request, spider=spider, FETCHONCE_TTL=0)

    first, second = run(1, reader), run(2, reader)
    assert first.items != second.items and second.objects == {"parsed": 1}
    assert (run(3, Cached).objects, run(4, Cached).objects) == ({"parsed": 1}, {"replayed": 1})


def test_a_request_with_dont_cache_object_is_never_replayed(origin, crawl):
    def parse(self, response):
        yield response.follow("/b", self.show, meta={"dont_cache_object": True})

    spider = spider_of(parse, show=Cached.parse)
    url = origin.serve("/a")
    origin.sequence("/b", "1", "2")
    for text in "12":
        run = crawl(url, spider=spider)
        assert run.items == [{"text": text}]
        assert run.objects == {"live/dont_cache_object": 1, "parsed": 1}


@pytest.mark.parametrize("hook", ["get_request_key", "httpcache_get_request_key"])
def test_a_custom_key_stands_for_the_request(origin, crawl, hook):
    spider = spider_of(Cached.parse, **{hook: lambda self, request: request.url.split("?")[0]})
    url = origin.route("/a", lambda asked: asked.target)
    crawl(url + "?visit=1", spider=spider)
    again = crawl(url + "?visit=2", spider=spider)
    assert (again.items, again.objects) == ([{"text": "/a?visit=1"}], {"replayed": 1})
    assert crawl(url + "?visit=3", spider=spider, name="other").items == [{"text": "/a?visit=3"}]


def test_only_the_first_hook_is_called_and_none_means_the_usual_key(origin, texts):
    hooks = {"get_request_key": lambda *_: None, "httpcache_get_request_key": lambda *_: "same"}
    spider = spider_of(Cached.parse, **hooks)
    assert texts(origin.serve("/a", "a"), origin.serve("/b", "b"), spider=spider) == ["a", "b"]


def test_a_key_from_meta_survives_redirects_and_robots(origin, texts):
    spider = spider_of(Cached.parse, get_request_key=lambda self, request: request.meta["sku"])
    request = Request(origin.sequence("/old", redirect("/new")), meta={"sku": 7})
    origin.serve("/new", "arrived")
    for _ in range(2):
        assert texts(request, spider=spider, ROBOTSTXT_OBEY=True) == ["arrived"]
    assert origin.targets == ["/robots.txt", "/old", "/new"]


class Book(scrapy.Item):
    title = scrapy.Field()
    price = scrapy.Field()
    metadata = scrapy.Field()


class BookLoader(ItemLoader):
    default_input_processor = MapCompose(lambda value: value * 2)
    default_output_processor = TakeFirst()


def test_a_replay_can_go_through_a_loader(origin, crawl):
    raw = [{"title": "a", "price": "3", "metadata": {"k": [1]}}, {"author": "another kind"}]
    spider = spider_of(lambda self, response: raw)
    url = origin.serve("/a")
    settings = {
        "OBJECT_CACHE_ITEM": f"{__name__}.Book",
        "OBJECT_CACHE_ITEM_LOADER_CONFIG": {"price": int},
    }
    for _ in range(2):
        assert [type(item) for item in crawl(url, spider=spider, **settings).items] == [dict, dict]
    settings["OBJECT_CACHE_ITEM_LOADER"] = f"{__name__}.BookLoader"
    book, other = crawl(url, spider=spider, **settings).items
    assert (type(book), dict(book)) == (Book, {"title": "aa", "price": 6, "metadata": {"k": [1]}})
    assert other == raw[1]


def test_secrets_in_an_output_are_not_readable_in_the_cache(origin, crawl, cache):
    def parse(self, response):
        yield scrapy.FormRequest(
            response.urljoin("/login"), self.parse, formdata={"password": self.word}
        )

    url, spider = origin.serve("/a"), spider_of(parse)
    origin.route("/login", lambda asked: Answer(status=403))
    for word, outcome in [("ZqK7w2", "parsed"), ("ZqK7w2", "replayed"), ("Vb93xT", "parsed")]:
        assert crawl(url, spider=spider, word=word).objects == {outcome: 1}
        assert origin.requests[-1].form == {"password": word}
        assert not any(word.encode() in file.read_bytes() for file in cache.iterdir())


def test_outputs_are_not_listed_as_pages_and_go_with_them(origin, crawl):
    url = origin.serve("/a")
    crawl(url, spider=Cached)
    assert command("ls", text=True).stdout.count(url) == 1
    assert command("rm", url).returncode == 0
    assert crawl(url, spider=Cached).objects == {"parsed": 1}


def test_offline_replays_and_stores_nothing(origin, crawl):
    url = origin.serve("/a")
    crawl(url, spider=Cached)
    offline = functools.partial(crawl, url, spider=Cached, FETCHONCE_OFFLINE=True)
    assert offline().objects == {"replayed": 1}
    assert offline(SHOP="other").objects == offline(SHOP="other").objects == {"parsed": 1}


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), [])


def adds_to_its_class(self, response):
    type(self).seen.append(response.url)
    yield {"seen": True}


def counts_its_calls(self, response):
    counts_its_calls.calls += 1
    yield {"calls": counts_its_calls.calls}


counts_its_calls.calls = 0


def call(self, response, then):
    return then()


def tagged(self):
    return {"tag": self.tag}


def closes(self, response):
    yield {"last": True}
    raise CloseSpider


@pytest.mark.parametrize(
    "parse, reason",
    [
        (lambda self, response: {"lock": threading.Lock()}, "unstorable"),
        (lambda self, response: {"response": response}, "unstorable"),
        (lambda self, response: {"function": lambda: 1}, "unstorable"),
        (lambda self, response: {"meta": 1, "class": type("Local", (), {})()}, "unstorable"),
        (lambda self, response: {"deep": nested(400)}, "unstorable"),
        (lambda self, response: {"text": requests.get(response.url).text}, "outside_world"),
        (lambda self, response: {"n": self.crawler.stats.get_value("n")}, "outside_world"),
        (lambda self, response: {"n": len(self.table)}, "large_state"),
        (lambda self, response: {"was": setattr(self, "done", True)}, "changed_state"),
        (adds_to_its_class, "changed_state"),
        (counts_its_calls, "changed_state"),
        (closes, "raised"),
    ],
)
def test_what_cannot_be_replayed_runs_live_and_says_why(origin, crawl, caplog, parse, reason):
    caplog.set_level(logging.INFO, "fetchonce")
    spider, url = spider_of(parse, seen=[], table=list(range(300_000))), origin.serve("/a")
    for _ in range(2):
        run = crawl(url, spider=spider)
        assert (len(run.items), run.objects) == (1, {f"live/{reason}": 1})
    assert caplog.text.count("runs live: ") == 2


def test_a_method_that_is_handed_to_a_callback_sees_new_arguments(origin, crawl):
    def parse(self, response):
        yield response.follow("/b", self.call, cb_kwargs={"then": self.tagged})

    spider = spider_of(parse, call=call, tagged=tagged)
    url, _ = origin.serve("/a"), origin.serve("/b")
    for tag in "ab":
        assert crawl(url, spider=spider, tag=tag).items == [{"tag": tag}]


def test_callbacks_that_take_turns_on_one_item_are_not_mixed_up(origin, crawl):
    async def parse(self, response, parts):
        parts.append("begun")
        while len(parts) < 2:
            await asyncio.sleep(0.001)
        parts.append("ended")

    spider, urls = spider_of(parse), [origin.serve("/a"), origin.serve("/b")]
    for _ in range(2):
        parts = []
        run = crawl(*[Request(url, cb_kwargs={"parts": parts}) for url in urls], spider=spider)
        assert parts == ["begun", "begun", "ended", "ended"]
        assert run.objects == {"live/changed_state": 2}


def test_an_endless_generator_is_not_held_back(origin, crawl, monkeypatch):
    def parse(self, response):
        number = 0
        while number < 50:
            yield {"number": (number := number + 1)}

    monkeypatch.setattr("fetchonce.integrations.scrapy.objects.calling.MAX_OUTPUTS", 10)
    run = crawl(origin.serve("/a"), spider=spider_of(parse))
    assert [item["number"] for item in run.items] == list(range(1, 51))
    assert run.objects == {"live/long_output": 1}


def test_a_listener_still_sees_every_duplicate(origin, crawl):
    class Listens(Cached):
        async def start(self):
            self.crawler.signals.connect(self.dropped, scrapy.signals.request_dropped)
            yield Request(origin.serve("/a"))

        def __init__(self, start):
            super().__init__()

        def dropped(self):
            self.crawler.stats.inc_value("heard")

        def parse(self, response):
            return response.follow_all(["/a"] * 5)

    assert [crawl(spider=Listens).stats["heard"] for _ in range(2)] == [5, 5]


def test_a_middleware_that_raises_leaves_the_callback_usable(origin, texts):
    class RefusesOnce:
        def process_spider_input(self, response):
            if not response.meta.get("again"):
                raise ValueError

    def failed(self, failure):
        yield failure.request.replace(meta={"again": True})

    spider = spider_of(Cached.parse, failed=failed)
    url, settings = origin.serve("/a", "a"), {"SPIDER_MIDDLEWARES": {RefusesOnce: 600}}
    assert texts(url, spider=spider, **settings) == texts(url, spider=spider, **settings) == ["a"]


def test_items_that_would_be_huge_as_text_run_live(origin, crawl):
    class Copies(scrapy.Spider):
        name = "copies"
        cache_object_enabled = True

        def parse(self, response):
            for row in range(70):
                yield {"row": row, "page": response.text}

    run = crawl(origin.serve("/a", "x" * 1_000_000), spider=Copies)
    assert (len(run.items), run.objects) == (70, {"live/long_output": 1})
