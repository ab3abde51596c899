"""Callbacks that use the clock, chance, files or the environment give what they give live."""

import dataclasses
import datetime
import os
import random
import sqlite3
import time
import uuid
from contextlib import closing
from os import environ
from os.path import exists as is_there
from pathlib import Path
from time import time as seconds

import attrs
import pydantic
import pytest
import scrapy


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


def imports_late(self, response):
    from secrets import token_hex

    yield {"token": token_hex()}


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
        imports_late,
    ],
)
def test_times_and_random_values_are_new_on_every_run(origin, crawl, parse):
    url, spider = origin.serve("/a"), spider_of(parse)
    first, second = crawl(url, spider=spider), crawl(url, spider=spider)
    assert first.items != second.items
    assert (second.objects, origin.count()) == ({"live/outside_world": 1}, 1)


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
    "parse", [lambda self, response: self.file.write_bytes(response.body) and None, saves_a_row]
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
        yield {"id": uuid.uuid5(uuid.NAMESPACE_URL, os.path.basename(Path(response.url).name))}

    url, spider = origin.serve("/a"), spider_of(parse, today="2024")
    assert [crawl(url, spider=spider).objects for _ in range(2)] == [{"parsed": 1}, {"replayed": 1}]
