"""JSONPath, in the forms of RFC 9535 and of Json.NET."""

import random

import jsonpath
import pytest

from fetchonce.pipeline.errors import Failure
from fetchonce.pipeline.paths import JsonPath

DOCUMENT = {
    "a": [
        {"id": 1, "name": "Red Fox", "tags": ["x", "y"], "size": 1.5},
        {"id": 9007199254740993, "name": "a/b", "tags": []},
        {"id": 9007199254740992, "name": 7, "size": None},
    ],
    "a-b": {"2024": "year", "@id": "at", "$ref": "ref", "x.y": "dot", "in": "word", "é": "accent"},
    "text": "abc",
}
BIG = 9007199254740993


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$", [DOCUMENT]),
        ("a[0].id", [1]),
        ("['text']", ["abc"]),
        ("$.a.[0].id", [1]),
        ("$.a.[*].tags.[*]", ["x", "y"]),
        ("$.a[-1].name", [7]),
        ("$.a[0,2].name", ["Red Fox", 7]),
        ("$.a[1:].name", ["a/b", 7]),
        ("$..size", [1.5, None]),
        ("..tags[0]", ["x"]),
        ("$.a-b.2024", ["year"]),
        ("$.a-b.@id", ["at"]),
        ("a-b.$ref", ["ref"]),
        ("$..in", ["word"]),
        ('$["a-b"]["x.y"]', ["dot"]),
        ("$.a-b.é", ["accent"]),
        ("$.text[*]", []),
        ("$.text[0]", []),
        ("$.text[0:2]", []),
        ("$.missing[*].id", []),
        ("$.a[?(@.id === 1)].name", ["Red Fox"]),
        ("$.a[?(@.id==9007199254740993)].name", ["a/b"]),
        ("$.a[?(@.size !== 1.5)].name", [7]),
        ("$.a[?(@.size <> null)].id", [1]),
        ("$.a[?(@.nothing != 1)]", []),
        ("$.a[?(@.nothing == @.neither)]", []),
        ("$.a[?(@.size>1.25 && @.id<2 || @.name=='a/b')].id", [1, BIG]),
        ("$.a[?(@.size)].name", ["Red Fox", 7]),
        ("$.a[?!@.size].id", [BIG]),
        ("$.a[?(@.tags[*] == 'y')].id", [1]),
        ("$.a[?(@.name == '=== .[')]", []),
        ("$.a[?(@.name =~ /fox/i)].id", [1]),
        ("$.a[?(@.name =~ /d F/x)].id", [1]),
        (r"$.a[?(@.name=~/^(?<n>a)\/./)].id", [BIG]),
        ("$.a[?(@.name =~ /7/)]", []),
        ("$.a[?length(@.tags) == 2].id", [1]),
        ("$.a[?match(@.name, 'R.*')].id", [1]),
        ("$.a[?@.id == $.a[0].id].name", ["Red Fox"]),
    ],
)
def test_what_a_path_matches(path, expected):
    assert JsonPath(path).find(DOCUMENT) == expected


@pytest.mark.parametrize(
    "path", ["", "$.", "$.a[", "$.a[id]", "$.a[?(@.x =~ /(/)]", "$.a[?nope(@)]", "$.a[?length()]"]
)
def test_what_is_no_path(path):
    with pytest.raises(ValueError, match=r"path|JSONPath|quotes"):
        JsonPath(path)


def test_plain_paths_match_what_the_standard_says():
    choose, standard = random.Random(1), jsonpath.JSONPathEnvironment(strict=True)

    def document(depth):
        if not depth or choose.random() < 0.2:
            return choose.choice([1, "ab", None])
        members = [document(depth - 1) for _ in range(choose.randrange(4))]
        return members if choose.random() < 0.5 else dict(zip("ab0", members, strict=False))

    for _ in range(1000):
        steps = choose.choices([".a", ".b", ".*", "[*]", "[0]", "[-2]", "['0']"], k=2)
        path, data = "$[0]" + "".join(steps), [document(3)]
        assert JsonPath(path).find(data) == standard.findall(path, data)


def test_any_text_is_a_path_or_is_refused():
    choose = random.Random(2)
    pieces = [
        *"$@.[]()*?,:'\"/!\\ a1-~|&^#_",
        "..",
        "[?(",
        ")]",
        "==",
        "=~",
        "<>",
        "1e999",
        "count(",
    ]
    for _ in range(5000):
        try:
            path = JsonPath("".join(choose.choices(pieces, k=choose.randrange(1, 8))))
            assert isinstance(path.find(DOCUMENT), list)
        except (ValueError, Failure):
            continue
