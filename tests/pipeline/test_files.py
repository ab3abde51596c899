"""Names, checks, resuming, and the cache behind the files."""

import os
import random
import re
import shutil

import pytest
from support.origin import Answer

import fetchonce


def test_the_default_name_is_the_uri(project, api, seed):
    project.run(seed(v=["a b", "é"]), {"uri": api.url("/x/{v}?q=1")})
    start = f"http___127_0_0_1_{api.port}_x_"
    assert set(project.files) == {"seed.json", f"{start}a_b_q_1.json", f"{start}__q_1.json"}


def test_of_two_uris_with_one_name_the_first_keeps_it(project, api, seed):
    items = seed(v=["a-b", "a.b"]), {"uri": api.url("/{v}")}, {"uri": api.url("/a-b")}
    assert project.run(*items).existing == 1
    start = f"http___127_0_0_1_{api.port}_a_b"
    first, second, _ = project.files.items()
    assert first[0] == f"{start}.json" and b"/a-b" in first[1]
    assert re.fullmatch(rf"{start}_[0-9a-f]{{16}}\.json", second[0]) and b"/a.b" in second[1]
    assert project.run(*items).downloaded == 0


@pytest.mark.parametrize("output", [None, "{v.a}_{v.b}.json"])
def test_a_file_keeps_its_owner_when_the_values_come_in_another_order(project, api, seed, output):
    one, other = {"a": "x_y", "b": "z"}, {"a": "x", "b": "y_z"}
    item = {"uri": api.url("/{v.a}/{v.b}"), "output": output}
    project.run(seed(v=[one]), item)
    (project.data / "seed.json").unlink()
    project.run(seed(v=[other, one]), item)
    assert api.targets == ["/seed", "/x_y/z", "/seed", "/x/y_z"]
    assert len(project.files) == 3


@pytest.mark.parametrize("output", ["{v}", "{v}.json", "{v}/{v}.json", "x{v}", None])
def test_any_values_get_legal_and_distinct_files_inside_the_folder(project, api, seed, output):
    values = [
        "",
        ".",
        "..",
        "../up",
        "/abs",
        "a/b",
        "a%2Fb",
        "a\\b",
        "a?b",
        "a:b",
        "CON",
        "nul.txt",
    ]
    values += ["x" * 400, "x" * 399 + "y", "é" * 200, "a.", "a ", "A", "a", "\0", "\ud800", ".git"]
    choose = random.Random(7)
    values += ["".join(choose.choices("%2Fa./: E", k=choose.randrange(5))) for _ in range(40)]
    items = seed(v=values), {"uri": api.url("/x?v={v}"), "output": output}
    assert project.run(*items).ok
    files = project.files
    assert len(set(files.values())) == len(files) == len(set(values)) + 1
    assert os.listdir(project.folder) == ["data"]
    for part in (part for name in files for part in name.split("/")):
        assert len(part.encode()) <= 255
        assert not re.search(r'(?i)[<>:"\\|?*\x00-\x1f]|[. ]$|^(con|nul)(\.|$)', part)
    assert project.run(*items).downloaded == 0


def test_a_download_never_takes_the_place_of_the_config(project, api, seed):
    path = project.write(
        seed(v=["job"]), {"uri": api.url("/{v}"), "output": "{v}.json"}, dataPath=""
    )
    config = (project.folder / path).read_bytes()
    assert fetchonce.pipeline.run(path, refresh=True).downloaded == 2
    assert (project.folder / path).read_bytes() == config


@pytest.mark.parametrize(
    ("answer", "keys", "cause"),
    [
        (Answer(b"{}", 404), {}, "404"),
        (Answer(b"{}", 500), {}, "500"),
        (Answer(b""), {"output": "a.txt"}, "empty"),
        (Answer(b"[1]"), {"sanityCheckSize": 4}, "has 3 bytes"),
        (Answer(b"<html>Are you a robot?"), {}, "not JSON"),
        (Answer(b"[" * 100_000), {}, "nested"),
        (Answer(b"[1]", headers={"Content-Length": 90}), {}, ""),
        (Answer({"error": 1}), {"checks": [{"path": "$.id"}]}, "$.id matches nothing"),
        (Answer({"id": 8}), {"checks": [{"path": "$.id", "equals": "{id}"}]}, "is '8', not '7'"),
        (Answer({"wall": 1}), {"reject": "wall"}, "reject"),
    ],
)
def test_a_failure_is_logged_not_kept_and_tried_again(project, api, seed, answer, keys, cause):
    api.sequence("/7", answer, {"id": 7})
    item = {"uri": api.url("/{id}"), "output": "{id}.json"} | keys
    item["output"] = item["output"].replace("a.", "{id}.")
    items = seed(id=[7]), item, {"uri": api.url("/after"), "output": "after.json"}
    assert project.run(*items, retries=0, ttl="1h").failed == 1
    assert list(project.files) == ["after.json", "seed.json"]
    stamp = r"\d{4}-[A-Z][a-z]{2}-\d\d \d\d\.\d\d\.\d\d"
    [line] = project.errors
    assert re.fullmatch(rf"{stamp} > Failed: {api.url('/7')} : .*{re.escape(cause)}.*", line)
    with pytest.raises(fetchonce.NotCached):
        fetchonce.fetch(api.url("/7"), offline=True)
    summary = project.run(*items, ttl="1h")
    assert (summary.downloaded, summary.existing, summary.failed) == (1, 2, 0)


def test_what_passes_the_checks(project, api):
    checks = [{"path": "id", "equals": 1.5}, {"path": "tags[*]", "equals": "b"}, {"path": "none"}]
    summary = project.run(
        {
            "uri": api.serve("/a", '{"id": 1.50, "tags": ["a", "b"], "none": null}'),
            "checks": checks,
        },
        {"uri": api.serve("/b", "[1]"), "sanityCheckSize": 3},
        {"uri": api.serve("/c", b"\xef\xbb\xbf[1e999, NaN]")},
        {"uri": api.serve("/d", b"\x89PNG\0\xff"), "output": "d.png"},
    )
    assert summary.ok
    assert project.files["d.png"] == b"\x89PNG\0\xff"


@pytest.mark.parametrize(
    "body", [b"a,b\n1,2\n", b"<html>Hi", b'{"a": 1}\n{"a": 2}\n', b"[main]\na=1", b"\x89PNG\0\xff"]
)
def test_the_default_name_takes_any_format(project, api, body):
    item = {"uri": api.serve("/a", body)}
    assert project.run(item).downloaded == 1
    assert list(project.files.values()) == [body]
    assert project.run(item).existing == 1


def test_json_that_was_cut_short_under_the_default_name_is_fetched_again(project, api):
    item = {"uri": api.serve("/a", '[{"id": 1}]')}
    project.run(item)
    [name] = project.files
    (project.data / name).write_text('[{"id": ')
    assert project.run(item).downloaded == 1


def test_an_existing_file_is_used_unless_it_fails_a_check(project, api, seed):
    project.data.mkdir()
    (project.data / "seed.json").write_text('{"id": [1, 2]}')
    (project.data / "1.json").write_text("[]")
    (project.data / "2.json").write_text('{"cut": ')
    project.run(seed(id=[9]), {"uri": api.url("/{id}"), "output": "{id}.json"})
    assert api.targets == ["/2"]


def test_a_deleted_file_is_fetched_anew_unless_a_ttl_is_set(project, api, monkeypatch):
    monkeypatch.setenv("FETCHONCE_TTL", "1h")
    item = {"uri": api.sequence("/a", "1", "2", "3"), "output": "a.json"}
    for keys, expected in [({}, b"1"), ({}, b"2"), ({"ttl": "1h"}, b"2")]:
        project.run(item, **keys)
        assert project.files == {"a.json": expected}
        shutil.rmtree(project.data)


def test_refresh_asks_conditionally_and_rewrites_only_what_changed(project, api, seed):
    items = seed(id=[1, 2]), {"uri": api.url("/{id}"), "output": "{id}.json"}
    for path in ("/1", "/2"):
        api.serve(path, "[1]", etag='"a"')
    project.run(*items, ttl="1h")
    os.utime(project.data / "1.json", (0, 0))
    api.serve("/2", "[2]", etag='"b"')
    api.requests.clear()
    summary = project.run(*items, ttl="1h", concurrency=1, options={"refresh": True})
    assert (summary.downloaded, summary.unchanged) == (1, 2)
    assert api.statuses == [200, 304, 200]
    assert (project.data / "1.json").stat().st_mtime == 0
    assert project.files["2.json"] == b"[2]"


def test_a_failed_refresh_keeps_the_file_and_its_values(project, api, seed):
    items = seed(id=[1]), {"uri": api.url("/{id}")}
    project.run(*items)
    files = project.files
    api.serve("/seed", "gone", 404)
    assert project.run(*items, refresh=True).failed == 1
    assert (project.files, api.count("/1")) == (files, 2)


def test_offline_rebuilds_the_files_from_the_cache(project, api, seed):
    items = seed(id=[1, 2]), {"uri": api.url("/search"), "body": {"id": "{id}"}}
    project.run(*items)
    files = project.files
    shutil.rmtree(project.data)
    summary = project.run(*items, {"uri": api.url("/new")}, options={"offline": True})
    assert (project.files, api.count(), summary.failed) == (files, 3, 1)


def test_skip_fetch_uses_existing_files_only(project, api, seed):
    first = seed(id=[1, 2])
    project.run(first)
    summary = project.run(first, {"uri": api.url("/{id}")}, skipFetch=True)
    assert (summary.existing, summary.skipped, summary.ok, api.count()) == (1, 2, True, 1)


def test_a_file_that_cannot_be_written_is_one_failure(project, api):
    (project.data / "0.json").mkdir(parents=True)
    summary = project.run({"uri": api.url("/{page}"), "output": "{page}.json", "pageCount": 2})
    assert (summary.failed, list(project.files)) == (1, ["1.json"])


@pytest.mark.parametrize("concurrency", [1, 6])
def test_a_body_over_the_limit_fails_alone(project, api, concurrency):
    api.serve("/1", b"x" * 5000)
    item = {"uri": api.url("/{page}"), "output": "{page}.txt", "pageCount": 3}
    summary = project.run(item, max_body=1000, concurrency=concurrency)
    assert (summary.downloaded, summary.failed) == (2, 1)
    assert "over the limit" in project.errors[0]
