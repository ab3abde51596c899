"""Collections, combinations, and values on their way into requests."""

import itertools
import random
import threading
import time

import pytest
from support.origin import Answer


def asked(api):
    return [target for target in api.targets if target != "/seed"]


def test_page_is_outermost_and_the_rightmost_reference_is_fastest(project, api, seed):
    item = {
        "uri": api.url("/{a}/{page}/{B}/{a}"),
        "pageStart": 10,
        "pageInterval": 5,
        "pageCount": 2,
    }
    summary = project.run(seed(a=[1, 2], B=["x", "y"]), item, concurrency=1)
    order = itertools.product((10, 15), (1, 2), "xy")
    assert asked(api) == [f"/{a}/{page}/{b}/{a}" for page, a, b in order]
    assert (summary.downloaded, summary.items[1].downloaded, summary.ok) == (9, 8, True)


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ('"12E345"', "12E345"),
        ('"0042"', "0042"),
        ('"77J"', "77J"),
        ("9007199254740993", "9007199254740993"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
        ("12345678901234567890.25", "12345678901234567890.25"),
        ("1.0", "1"),
        ("1.50", "1.5"),
        ("1e3", "1000"),
        ("true", "True"),
        ("null", ""),
        ('"2025-03-07T14.05"', "2025-03-07T14.05"),
    ],
)
def test_values_reach_urls_names_and_files_exactly(project, api, written, text):
    first = {
        "uri": api.serve("/seed", f"[{written}]"),
        "output": "seed.json",
        "extractCollection": [{"name": "id", "path": "$[*]"}],
    }
    project.run(first, {"uri": api.url("/x?id={id}"), "output": "x_{id}.json"})
    assert asked(api) == [f"/x?id={text}"]
    assert project.files["seed.json"] == f"[{written}]".encode()
    assert f"x_{text}.json" in project.files


def test_values_are_encoded_for_their_place(project, api, seed):
    values = ["a/b c?&#é", "$1{page}${HOME}", {"k": [1]}]
    project.run(seed(v=values), {"uri": api.url("/p/{v}?q={v}&n=1")}, concurrency=1)
    assert asked(api)[0] == "/p/a/b%20c%3F%26%23%C3%A9?q=a%2Fb%20c%3F%26%23%C3%A9&n=1"
    assert [request.query["q"] for request in api.requests[1:]] == [*values[:2], '{"k":[1]}']


def test_links_go_in_as_they_are(project, api, seed):
    first = seed(url=[api.url("/a?x=1&y=%20")], path=["/b?x=1"])
    assert project.run(first, {"uri": "{url}"}, {"uri": api.url("{path}")}).ok
    assert asked(api) == ["/a?x=1&y=%20", "/b?x=1"]


@pytest.mark.parametrize(
    ("uri", "value"),
    [
        ("/teams/{v}/x", ".."),
        ("/teams/{v}/x", "a/../../admin"),
        ("/teams/{v}/x", "."),
        ("/teams/.{v}/x", "."),
        ("{v}", "/a/%2e%2E/b"),
        ("{v}", "/a/.\t./b"),
        ("{v}", "@other.localhost/x"),
        ("{v}", ".other.localhost/x"),
    ],
)
def test_a_value_cannot_lead_a_request_elsewhere(project, api, seed, uri, value):
    summary = project.run(seed(v=[value, "/fine"]), {"uri": api.url(uri)})
    assert (summary.failed, len(project.errors)) == (1, 1)
    assert ["fine" in target for target in asked(api)] == [True]


def test_a_reference_may_be_part_of_the_host(project, api, seed):
    summary = project.run(seed(site=["en", "x/y"]), {"uri": api.url("/a", "{site}.localhost")})
    assert summary.failed == 1
    assert api.requests[1].headers["Host"] == f"en.localhost:{api.port}"


def test_only_web_links_are_followed(project, seed):
    (project.folder / "private.json").write_text("{}")
    links = [(project.folder / "private.json").as_uri(), "/relative", ""]
    assert project.run(seed(url=links), {"uri": "{url}"}).failed == 3
    assert list(project.files) == ["seed.json"]


def test_fields_of_an_object_give_pairs(project, api, seed):
    teams = [
        {"id": 1, "season": {"year": 2024}},
        {"id": 2, "season": {"year": 2025}},
        {"id": 1, "season": {"year": 2026}},
        {"id": 3},
    ]
    pairs, ids = {"uri": api.url("/{team.id}/{team.season.year}")}, {"uri": api.url("/{team.id}")}
    summary = project.run(seed(team=teams), pairs, ids, concurrency=1)
    assert asked(api) == ["/1/2024", "/2/2025", "/1/2026", "/1", "/2", "/3"]
    assert summary.failed == 1
    assert "no field for {team.season.year}" in project.errors[0]


def test_one_field_may_name_the_file_of_another(project, api, seed):
    repos = [{"name": "one", "url": api.url("/r/1")}]
    project.run(seed(repo=repos), {"uri": "{repo.url}", "output": "{repo.name}.json"})
    assert b"/r/1" in project.files["one.json"]


def test_added_values_follow_the_downloads_and_count_once(project, api, seed):
    additions = [{"name": "id", "values": ["9", "1"]}, {"name": "new", "values": ["n"]}]
    first = seed(id=[1, 2, 1], none=[]) | {"addToCollection": additions}
    items = [{"uri": api.url("/{id}/{new}")}, {"uri": api.url("/{id}/{none}")}]
    assert project.run(first, *items, concurrency=1).ok
    assert asked(api) == ["/1/n", "/2/n", "/9/n"]


@pytest.mark.parametrize("concurrency", [1, 6])
def test_a_loop_visits_the_values_that_it_adds_and_ends(project, api, seed, concurrency):
    api.fallback = lambda request: {
        "friends": [(int(request.query["id"]) * 2 + n) % 9 for n in (0, 1)]
    }
    item = {
        "uri": api.url("/user?id={id}&lang={lang}"),
        "extractCollection": [{"name": "id", "path": "friends[*]"}],
    }
    project.run(seed(id=[1], lang=["de", "en"]), item, concurrency=concurrency)
    assert sorted(asked(api)) == [f"/user?id={n}&lang={g}" for n in range(9) for g in ("de", "en")]


def test_collection_order_does_not_depend_on_the_order_of_answers(project, api, seed):
    choose = random.Random(4)

    def late(request):
        time.sleep(choose.random() / 50)
        return ["same" + "-+:=~!()"[int(request.query["n"])]]

    children = {
        "uri": api.route("/late", late) + "?n={n}",
        "extractCollection": [{"name": "child", "path": "$[*]"}],
    }
    results = []
    for concurrency in (1, 8):
        project.data = project.folder / f"data{concurrency}"
        items = seed(n=list(range(8))), children, {"uri": api.url("/{child}")}
        project.run(*items, concurrency=concurrency, dataPath=project.data)
        results.append(project.files)
    assert len(results[0]) == 17
    assert results[0] == results[1]


@pytest.mark.parametrize(("keys", "expected"), [({}, 6), ({"concurrency": 2}, 2)])
def test_concurrency_is_the_number_of_requests_in_flight(project, api, keys, expected):
    meeting, in_flight, counts = threading.Barrier(expected, timeout=30), [], []

    def meet(request):
        in_flight.append(request)
        counts.append(len(in_flight))
        meeting.wait()
        in_flight.remove(request)
        return {}

    assert project.run({"uri": api.route("/m", meet) + "?{page}", "pageCount": 24}, **keys).ok
    assert max(counts) == expected


def test_a_large_job_that_stalls_midway_downloads_each_file_once(project, api):
    def answer(request):
        time.sleep(0.6 if request.query["p"] == "500" else 0)
        return Answer({"page": request.query["p"]}, 404 if request.query["p"] == "600" else 200)

    item = {"uri": api.route("/x", answer) + "?p={page}", "output": "{page}.json", "pageCount": 800}
    assert project.run(item).failed == 1
    assert api.count() == 800
    assert project.files == {f"{n}.json": b'{"page": "%d"}' % n for n in range(800) if n != 600}


def test_css_takes_attributes_and_text_out_of_html(project, api):
    page = (
        '<a class=item href="/a?x=1&amp;y=2"> Red <b>fox</b></a><a class=item>None</a><a href=/no>'
    )
    first = {
        "uri": api.serve("/seed", page),
        "extractCollection": [
            {"name": "link", "css": "a.item::attr(href)"},
            {"name": "text", "css": "a.item::text"},
        ],
    }
    project.run(first, {"uri": api.url("{link}")}, {"uri": api.url("/t/{text}")}, concurrency=1)
    assert asked(api) == ["/a?x=1&y=2", "/t/Red%20fox", "/t/None"]


@pytest.mark.parametrize(
    ("body", "media_type", "selector"),
    [("<p>мир</p>", "text/html", {"css": "p"}), ('["мир"]', "application/json", {"path": "[0]"})],
)
def test_a_file_reads_as_its_download_did_without_the_charset_header(
    project, api, body, media_type, selector
):
    headers = {"Content-Type": f"{media_type}; charset=koi8-r"}
    first = {
        "uri": api.serve("/seed", body.encode("koi8-r"), headers=headers),
        "extractCollection": [{"name": "word", **selector}],
    }
    items = first, {"uri": api.url("/x?w={word}"), "output": "{word}.json"}
    project.run(*items)
    assert "мир.json" in project.files
    assert project.run(*items).existing == 2


def test_rendered_pages_give_what_their_scripts_wrote(project, api):
    page = "<body><script>document.write('<a href=/made>x</a>')</script>"
    first = {
        "uri": api.serve("/seed", page, headers={"Content-Type": "text/html"}),
        "output": "page.html",
        "extractCollection": [{"name": "link", "css": "a::attr(href)"}],
    }
    assert project.run(first, {"uri": api.url("{link}"), "render": False}, render=True).ok
    assert api.count("/made") == 1


def test_page_count_has_no_say_without_a_page_in_the_request(project, api):
    project.run({"uri": api.url("/a"), "pageCount": 0}, {"uri": api.url("/{page}"), "pageCount": 0})
    assert api.targets == ["/a"]


def test_page_increment_counts_if_both_of_its_names_are_given(project, api):
    item = {"uri": api.url("/{page}"), "pageCount": 2, "pageIncrement": 2, "pageInterval": 3}
    project.run(item, concurrency=1)
    assert api.targets == ["/0", "/2"]
