"""Config files, as people write them and get them wrong."""

import copy
import json
import random
from importlib.resources import files

import jsonschema
import pytest

from fetchonce import pipeline
from fetchonce.pipeline import ConfigError, parsing

UNTIDY = """// A comment comes first.
{
\t"DATAPATH": "data", "callratepermin": "0", /* no limit */
\t"remark": "// and /* this */ and ,] are text",
\t"Items": [
\t\t{"URI": "URL/a,]//b", "Output": "a.json", "PageCount": null,
\t\t "AddToCollection": [{"Name": "Id", "Values": ["0042", 3.10,],},], // before the brace
\t\t},
\t\t{"uri": "URL/{Id}", "output": "{Id}.json"},
\t],
}"""
YAML = """
dataPath: data
callRatePerMin: 0
skipFetch: no
remark: text
items:
  - &first
    uri: URL/a,]//b
    output: a.json
    addToCollection:
      - {name: Id, values: [0042, 3.10]}
  - <<: *first
    uri: URL/{Id}
    output: "{Id}.json"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("job.json", UNTIDY), ("job.yml", YAML)])
def test_an_untidy_file_runs(project, api, caplog, name, text, encoding):
    path = project.folder / name
    path.write_text(text.replace("URL", api.url("")), encoding=encoding, newline="\r\n")
    assert pipeline.run(path, concurrency=1).ok
    assert api.targets == ["/a,]//b", "/0042", "/3.10"]
    assert list(project.files) == ["0042.json", "3.10.json", "a.json"]
    assert [("'remark' is unknown" in record.message) for record in caplog.records] == [True]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"uri": None}, "items[1]: the key 'uri' is missing"),
        ({"url": "x"}, "unknown key 'url'; did you mean 'uri'?"),
        ({"page_count": 2}, "did you mean 'pageCount'?"),
        ({"extractCollections": []}, "did you mean 'extractCollection'?"),
        ({"uri": "/{Team}"}, "items[1].uri: unknown reference {Team}; did you mean {team}?"),
        ({"uri": "/{taem.id}"}, "did you mean {team.id}?"),
        ({"uri": "/{ team }"}, "did you mean {team}?"),
        ({"uri": "/{team/x"}, "lacks its closing }"),
        ({"uri": "/{cursor}"}, 'it needs "cursor"'),
        ({"uri": "/{own}", "addToCollection": [{"name": "own"}]}, "no item before this one"),
        ({"uri": "localhost/{team}"}, "has no scheme"),
        ({"uri": "ftp://localhost/x"}, "only http and https"),
        ({"uri": {"team": None}}, "put quotes around"),
        ({"uri": "/{team}", "output": "a.json"}, "items[1].output: it lacks {team}"),
        ({"uri": "/{team.a}/{team.b}", "output": "{team.a}"}, "it lacks {team.b}"),
        ({"uri": "/{page}", "pageCount": 2, "output": "a.json"}, "it lacks {page}"),
        ({"next": "$.next", "output": "a.json"}, "it lacks {page}"),
        ({"body": {"id": "{team}"}, "output": "a.json"}, "it lacks {team}"),
        ({"output": "{team}.json"}, "{team} is used here, but not in the request"),
        ({"output": "{page}.json"}, "{page} is used here, but not in the request"),
        ({"output": "${HOME}.json"}, "${HOME} is only for the request"),
        ({"output": "../a.json"}, "inside dataPath"),
        ({"body": "{user{id}}"}, "write {{id}}"),
        ({"headers": {"A": "${A:-b}"}}, "is not a variable"),
        ({"headers": {"A b": "c"}}, "items[1].headers: 'A b' is not a valid header name"),
        ({"headers": ["A: b"]}, "expected names and texts"),
        ({"method": "GET IT"}, "items[1].method"),
        ({"pageCount": -1}, "items[1].pageCount: expected 0 or more"),
        ({"pageStart": 1.5}, "expected a whole number"),
        ({"uri": "/{page}", "while": "a", "pageIncrement": 0}, "every page would be the same"),
        ({"while": "a"}, "has no {page}"),
        ({"cursor": "a"}, "has no {cursor}"),
        ({"next": "a", "cursor": "b"}, "not both"),
        ({"extractCollection": [{"name": "a"}]}, 'extractCollection[0]: give either "path"'),
        ({"extractCollection": [{"name": "a", "path": "$["}]}, "[0].path: '$[' is not a JSONPath"),
        ({"extractCollection": [{"name": "a", "css": "a["}]}, "[0].css: invalid CSS selector"),
        ({"checks": [{"path": "a", "equals": "{tem}"}]}, "checks[0].equals: unknown reference"),
        ({"ttl": "soon"}, "items[1].ttl"),
    ],
)
def test_a_bad_item_is_named_before_anything_is_fetched(project, api, seed, keys, message):
    item = {"uri": "/x"} | keys
    if str(item["uri"]).startswith("/"):
        item["uri"] = api.url(item["uri"])
    with pytest.raises(ConfigError) as refusal:
        pipeline.run(project.write(seed(team=[1]), item))
    assert str(refusal.value).startswith("job.json: items[1]")
    assert message in str(refusal.value)
    assert api.count() == 0 and not project.data.exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"items": []}, '"items" must list'),
        ({"items": {}}, "items: expected a list"),
        ({"items": ["x"]}, "items[0]: expected an object"),
        ({"ofline": True}, "did you mean 'offline'?"),
        ({"callRatePerMin": -1}, "callRatePerMin: expected a number"),
        ({"concurrency": 0}, "concurrency: expected 1 to"),
        ({"skipFetch": "maybe"}, "skipFetch: expected true or false"),
        ({"rate": "fast"}, "rate cannot be 'fast'"),
        ({"dataPath": "job.json/x"}, "dataPath: job.json/x cannot be the folder"),
    ],
)
def test_a_bad_key_of_the_config(project, api, keys, message):
    with pytest.raises(ConfigError) as refusal:
        pipeline.run(project.write({"uri": api.url()}, **keys))
    assert message in str(refusal.value)


@pytest.mark.parametrize("key", ["note", "name", "date", "comment", "text", "loopedItems", "id"])
def test_another_word_is_no_near_miss(project, api, caplog, key):
    assert project.run({"uri": api.url(), key: "x"}, **{key: "x"}).ok
    assert len(caplog.records) == 2


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", None, "No such file"),
        ("a.json", b" ", "empty"),
        ("a.json", b'/* one\n */ {"a": 1\n "b": 2}', "line 3, column 2: expecting ','"),
        ("a.json", b'{"a": 1} /* open', "line 1, column 10"),
        ("a.json", b'{\n"a": "caf\xe9"}', "line 2: this is not UTF-8"),
        ("a.json", b"items:\n  - uri: x", "must end in .yaml"),
        ("a.json", b"[]", "expected an object"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.yaml", b"items:\n  - output: {id}.json", "line 2, column 17: .* put quotes"),
        ("a.yaml", b"a: !!python/name:os.getcwd", "line 1"),
        ("a.yaml", b"a: &a [*a]", "nested"),
        ("a.yaml", BOMB.encode(), "values at most"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read(project, name, content, message):
    if content is not None:
        (project.folder / name).write_bytes(content)
    with pytest.raises(ConfigError, match=f"^{name}: .*{message}"):
        pipeline.run(name)


@pytest.mark.parametrize(("name", "text"), [("job.json", UNTIDY), ("job.yaml", YAML)])
def test_a_damaged_file_is_read_or_refused(project, name, text):
    choose, refused = random.Random(3), 0
    for _ in range(300):
        chars = list(text.replace("URL", "http://localhost"))
        for _ in range(choose.randrange(1, 3)):
            chars[choose.randrange(len(chars))] = choose.choice([*'{}[]",:/*\\$&!?\n\0é', ""])
        (project.folder / name).write_text("".join(chars), encoding="utf-8")
        try:
            assert pipeline.run(name, dry_run=True).items
        except ConfigError:
            refused += 1
    assert 0 < refused < 300


def test_any_value_at_any_key_is_taken_or_refused(project):
    values = [
        True,
        -1,
        1e400,
        "",
        "{",
        "${",
        "{page}",
        "\ud800",
        [],
        [None],
        [{}],
        {},
        {"a": {}},
        b"",
    ]
    valid, refused = {"items": [{"uri": "http://localhost/{page}"}]}, 0
    places = [(key, False) for key in parsing.CONFIG_KEYS if key != "cache"]
    for key, is_of_item in places + [(key, True) for key in parsing.ITEM_KEYS]:
        for value in values:
            config = copy.deepcopy(valid)
            (config["items"][0] if is_of_item else config)[key] = value
            try:
                assert pipeline.run(config, dry_run=True).items
            except ConfigError:
                refused += 1
    assert refused > 300


def test_the_schema_has_the_keys_that_are_read():
    schema = json.loads(files("fetchonce.pipeline").joinpath("schema.json").read_text("utf-8"))
    jsonschema.Draft7Validator.check_schema(schema)
    assert set(schema["properties"]) == set(parsing.CONFIG_KEYS)
    assert set(schema["definitions"]["item"]["properties"]) == set(parsing.ITEM_KEYS)
