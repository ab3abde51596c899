"""Seeded random values come out of a replay as they went in, shared and cyclic ones too."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import pathlib
import random
import re

import scrapy


class Colour(enum.IntFlag):
    RED = 1
    BLUE = 2


class Text(str):
    __slots__ = ()


@dataclasses.dataclass
class Box:
    content: object


Pair = collections.namedtuple("Pair", "left right")
ATOMS = (
    *(None, True, 0, 1, -(2**80), 1.0, -0.0, float("-inf"), 3j, range(1, 9, 2)),
    *("", "1", "é\ud800\x00", "😀", "\ud83d\ude00", Text("text"), b"", b"\xff\x00"),
    *(decimal.Decimal("1.50"), fractions.Fraction(1, 3), pathlib.PurePosixPath("a/b")),
    *(
        datetime.date.max,
        datetime.time(1, tzinfo=datetime.timezone(datetime.timedelta(hours=1), "A")),
    ),
    *(Colour.RED | Colour.BLUE, re.compile(b"a+", re.I), frozenset({1, 2}), ("leaf", 1)),
)


def random_value(choose, made, depth=0):
    if depth > 3 or choose.random() < 0.3:
        return choose.choice(made if made and choose.random() < 0.2 else ATOMS)
    parts = [random_value(choose, made, depth + 1) for _ in range(choose.randrange(4))]
    pairs = [(choose.choice(ATOMS), part) for part in parts]
    value = choose.choice(
        [
            *(parts, tuple(parts), Pair(parts, 1), Box(parts), collections.deque(parts, 5)),
            *(dict(pairs), collections.OrderedDict(pairs), collections.defaultdict(list, pairs)),
            {choose.randrange(8), choose.randrange(8)},
        ]
    )
    if value is parts and choose.random() < 0.2:
        parts.append(parts)
    made.append(value)
    return value


def outline(value, seen):
    """Types, values, and which mutable objects are one and the same."""
    if isinstance(value, list | dict | set | collections.deque | Box):
        if id(value) in seen:
            return seen[id(value)]
        seen[id(value)] = len(seen)
    if isinstance(value, dict):
        inside = [getattr(value, "default_factory", None), *value, *value.values()]
    elif isinstance(value, Box):
        inside = [value.content]
    elif isinstance(value, list | tuple | collections.deque):
        inside = [getattr(value, "maxlen", None), *value]
    else:
        return type(value), ascii(sorted(value) if isinstance(value, set) else value)
    return type(value), [outline(part, seen) for part in inside]


class Random(scrapy.Spider):
    name = "random"
    cache_object_enabled = True

    def parse(self, response, given):
        choose, made = random.Random(response.body), [given]
        given.append(random_value(choose, made))
        return [{"value": random_value(choose, made), "given": given} for _ in range(40)]


def test_values_and_changes_to_inputs_are_replayed(origin, crawl):
    urls = [origin.serve(f"/{seed}", str(seed)) for seed in range(10)]
    outlines = []
    for outcome in ("parsed", "replayed"):
        given = {url: [url, {"was": "given"}] for url in urls}
        starts = [scrapy.Request(url, cb_kwargs={"given": given[url]}) for url in urls]
        run = crawl(*starts, spider=Random)
        assert run.objects == {outcome: len(urls)}
        items = sorted(run.items, key=lambda item: item["given"][0])
        outlines.append(outline([given, items], {}))
    assert outlines[0] == outlines[1]
