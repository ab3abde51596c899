"""Callbacks that use the clock, chance, files or the environment are not replayed wrongly."""

import configparser
import dataclasses
import datetime
import functools
import importlib.metadata
import mimetypes
import os
import random
import sqlite3
import time
import uuid
import xmlrpc.client
from contextlib import closing
from os import environ
from os.path import exists as is_there
from pathlib import Path
from time import time as seconds
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest
import scrapy
import tldextract


def spider_of(parse, **attributes):
    attributes |= {"name": "outside", "cache_object_enabled": True, "parse": parse}
    return type("Made", (scrapy.Spider,), attributes)


@dataclasses.dataclass
class Stamped:
    at: datetime.datetime = dataclasses.field(default_factory=datetime.datetime.now)


@attrs.define
class Numbered:
    id: uuid.UUID = attrs.Factory(uuid.uuid4)


class Modelled(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)


def now():
    return datetime.datetime.now(datetime.UTC)


@pytest.mark.parametrize(
    "parse",
    [
        lambda self, response: {"at": now()},
        lambda self, response: {"at": time.time()},
        lambda self, response: {"at": seconds()},
        lambda self, response: {"id": uuid.uuid4().hex},
        lambda self, response: {"pick": random.random()},
        lambda self, response: Stamped(),
        lambda self, response: Numbered(),
        lambda self, response: Modelled(),
    ],
)
def test_time_stamps_and_random_ids_are_as_old_as_their_page(origin, crawl, clock, parse):
    clock.advance(3600 - clock.now() % 3600 + 60)  # Well clear of any midnight.
    url, spider = origin.serve("/a", etag='"1"'), spider_of(parse)
    first, second = crawl(url, spider=spider), crawl(url, spider=spider)
    assert (second.items, second.objects) == (first.items, {"replayed": 1})
    clock.advance(60)
    confirmed = crawl(url, spider=spider, mokeskin_ttl=30)
    assert (confirmed.objects, origin.statuses) == ({"parsed": 1}, [200, 304])
    assert confirmed.items != first.items


def test_a_callback_that_reads_the_clock_runs_again_the_next_day(origin, crawl, clock):
    url = origin.serve("/a")
    spider = spider_of(lambda self, response: {"day": datetime.date.today()}, mokeskin_ttl=0)
    first = crawl(url, spider=spider)
    clock.advance(2 * 86400)
    second = crawl(url, spider=spider)
    assert second.items != first.items
    assert (second.objects, origin.count()) == ({"parsed": 1}, 1)


def keeps_a_log(self, response):
    with open(self.file, "a", encoding="utf-8") as log:
        log.write("parsed\n")
    yield {"url": response.url}


def test_lines_added_to_a_file_are_not_added_again(origin, crawl, tmp_path):
    url, spider = origin.serve("/a"), spider_of(keeps_a_log, file=(file := tmp_path / "log"))
    assert [crawl(url, spider=spider).objects for _ in range(2)] == [{"parsed": 1}, {"replayed": 1}]
    assert file.read_text() == "parsed\n"


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_text("a new heading\n")])
def test_lines_that_a_file_has_lost_are_added_again(origin, crawl, tmp_path, lose):
    urls = [origin.serve(f"/{page}") for page in "abc"]
    spider = spider_of(keeps_a_log, file=(file := tmp_path / "rows.csv"))
    crawl(*urls, spider=spider, CONCURRENT_REQUESTS=1)
    lose(file)
    crawl(*reversed(urls), spider=spider, CONCURRENT_REQUESTS=1)
    assert file.read_text().count("parsed\n") == 3
    assert crawl(*urls, spider=spider).objects == {"replayed": 3}


def test_a_file_that_a_library_reads_is_seen(origin, crawl, tmp_path):
    def parse(self, response):
        config = configparser.ConfigParser()
        config.read(self.file)
        yield {"sections": config.sections()}

    url, spider = origin.serve("/a"), spider_of(parse, file=(file := tmp_path / "shop.ini"))
    for section in ("old", "new"):
        file.write_text(f"[{section}]")
        assert crawl(url, spider=spider).items == [{"sections": [section]}]


def test_a_file_that_one_callback_read_is_not_replayed_for_the_next(origin, crawl, tmp_path):
    @functools.cache
    def sections(file):
        config = configparser.ConfigParser()
        config.read(file)
        return config.sections()

    def parse(self, response):
        if sections(self.file):
            yield response.follow("/b", self.details)

    def details(self, response):
        yield {"sections": sections(self.file)}

    url, _ = origin.serve("/a"), origin.serve("/b")
    spider = spider_of(parse, details=details, file=(file := tmp_path / "shop.ini"))
    for section in ("old", "new"):
        file.write_text(f"[{section}]")
        sections.cache_clear()  # As in a new process.
        assert crawl(url, spider=spider).items == [{"sections": [section]}]


def splits_a_domain(self, response):
    extract = tldextract.TLDExtract(cache_dir=self.folder, suffix_list_urls=())
    yield {"found": extract("shop.example.co.uk").suffix}


def guesses_a_type(self, response):
    yield {"found": mimetypes.read_mime_types(f"{self.folder}/missing.types")}


def looks_for_plugins(self, response):
    yield {"found": list(importlib.metadata.distributions(path=[f"{self.folder}/python.zip"]))}


@pytest.mark.parametrize("parse", [splits_a_domain, guesses_a_type, looks_for_plugins])
def test_the_tables_that_libraries_load_do_not_stop_a_replay(origin, crawl, tmp_path, parse):
    url, spider = origin.serve("/a"), spider_of(parse, folder=str(tmp_path))
    first, second = crawl(url, spider=spider), crawl(url, spider=spider)
    assert (second.items, second.objects) == (first.items, {"replayed": 1})


def test_a_call_that_a_library_sends_is_sent_on_every_run(origin, crawl):
    def parse(self, response):
        with xmlrpc.client.ServerProxy(self.service) as service:
            service.report(response.url)

    service = origin.serve("/rpc", xmlrpc.client.dumps((True,), methodresponse=True))
    url, spider = origin.serve("/a"), spider_of(parse, service=service)
    for _ in range(2):
        assert crawl(url, spider=spider).objects == {"live/outside_world": 1}
    assert origin.count("/rpc") == 2


def test_counts_are_kept_up_if_the_project_reads_them(origin, crawl):
    def parse(self, response):
        self.crawler.stats.inc_value("products")

    def closed(self, reason):
        totals.append(self.crawler.stats.get_value("products"))

    url, totals = origin.serve("/a"), []
    for outcome in ("parsed", "replayed"):
        assert crawl(url, spider=spider_of(parse)).objects == {outcome: 1}
    crawl(url, spider=spider_of(parse, closed=closed))
    assert totals == [1]


def reads(self, response):
    with open(self.file) as file:
        yield {"text": file.read()}


@pytest.mark.parametrize(
    "parse",
    [
        reads,
        lambda self, response: {"text": Path(self.file).read_text()},
        lambda self, response: {"size": os.path.getsize(self.file)},
        lambda self, response: {"is_done": is_there(f"{self.file}.done")},
        lambda self, response: {"is_done": self.file.with_suffix(".done").exists()},
    ],
)
def test_a_changed_file_is_seen(origin, crawl, tmp_path, parse):
    url, spider = origin.serve("/a"), spider_of(parse, file=(file := tmp_path / "prices"))
    file.write_text("old")
    first = crawl(url, spider=spider)
    file.write_text("newer")
    file.with_suffix(".done").touch()
    assert crawl(url, spider=spider).items not in ([], first.items)


def saves_a_row(self, response):
    with closing(sqlite3.connect(self.file)) as database:
        database.execute("create table pages (url)")


@pytest.mark.parametrize(
    "parse",
    [
        lambda self, response: self.file.write_bytes(response.body) and None,
        lambda self, response: ElementTree.ElementTree(ElementTree.Element("a")).write(self.file),
        saves_a_row,
    ],
)
def test_a_file_is_written_on_every_run(origin, crawl, tmp_path, parse):
    url, spider = origin.serve("/a", "a"), spider_of(parse, file=(file := tmp_path / "saved"))
    for _ in range(2):
        assert crawl(url, spider=spider).objects == {"live/outside_world": 1}
        file.unlink()


@pytest.mark.parametrize(
    "parse",
    [
        lambda self, response: {"shop": os.environ["SHOP"]},
        lambda self, response: {"shop": os.getenv("SHOP")},
        lambda self, response: {"shop": environ.get("SHOP")},
    ],
)
def test_a_changed_environment_is_seen(origin, crawl, monkeypatch, parse):
    url, spider = origin.serve("/a"), spider_of(parse)
    for shop, outcome in [("a", "parsed"), ("a", "replayed"), ("b", "parsed")]:
        monkeypatch.setenv("SHOP", shop)
        run = crawl(url, spider=spider)
        assert (run.items, run.objects) == ([{"shop": shop}], {outcome: 1})


@dataclasses.dataclass
class Quote:
    open: int
    time: datetime.datetime


def test_harmless_uses_of_the_same_modules_and_names_are_replayed(origin, crawl):
    def parse(self, response):
        time.sleep(0)
        yield Quote(1, datetime.datetime.strptime(self.today, "%Y"))
        yield {"zone": ZoneInfo.no_cache("Europe/Oslo").key}
        yield {"id": uuid.uuid5(uuid.NAMESPACE_URL, os.path.basename(Path(response.url).name))}

    url, spider = origin.serve("/a"), spider_of(parse, today="2024")
    assert [crawl(url, spider=spider).objects for _ in range(2)] == [{"parsed": 1}, {"replayed": 1}]
