"""Paging of unknown length."""

import json

import pytest
from support.origin import Answer, redirect

from fetchonce.pipeline.downloader import next_link

WAYS = {
    "next": {"uri": "/rows?of={parent}", "next": "$.next"},
    "link": {"uri": "/rows?of={parent}", "next": "link"},
    "cursor": {"uri": "/rows?of={parent}&p={cursor}", "cursor": "$.meta.cursor"},
    "while": {"uri": "/rows?of={parent}&p={page}", "while": "$.rows[*]"},
}


class Pages:
    """An API that can be paged in every way. Each parent has `lengths[parent]` pages of rows."""

    def __init__(self, api, **lengths):
        self.api, self.lengths, self.broken = api, lengths, None
        api.route("/rows", self.answer)

    def answer(self, asked):
        parent, page = asked.query["of"], int(asked.query.get("p") or 0)
        if page == self.broken:
            return Answer(b"", 500)
        has_more = page + 1 < self.lengths[parent]
        link = f"?of={parent}&p={page + 1}"
        body = {
            "rows": [f"{parent}{page}"] if page < self.lengths[parent] else None,
            "next": link if has_more else None,
            "meta": {"cursor": page + 1 if has_more else ""},
        }
        links = '</first>; rel="first"' + f', <{link}>; rel="next"' * has_more
        return Answer(body, headers={"Link": links})

    def items(self, seed, way, **keys):
        paged = WAYS[way] | {
            "uri": self.api.url(WAYS[way]["uri"]),
            "output": "{parent}_{page}.json",
            "extractCollection": [{"name": "row", "path": "$.rows[*]"}],
        }
        row = {"uri": self.api.url("/row/{row}"), "output": "rows/{row}.json"}
        return seed(parent=list(self.lengths)), paged | keys, row

    @property
    def rows(self):
        return [target[5:] for target in self.api.targets if target.startswith("/row/")]


@pytest.mark.parametrize("way", WAYS)
def test_each_parent_is_paged_afresh_and_a_second_run_asks_nothing(project, api, seed, way):
    pages = Pages(api, a=0, b=3, c=1)
    assert project.run(*pages.items(seed, way), concurrency=1).ok
    assert pages.rows == ["b0", "b1", "b2", "c0"]
    assert api.count("/rows") == (7 if way == "while" else 5)
    assert {"a_0.json", "b_0.json", "b_1.json", "b_2.json", "c_0.json"} < set(project.files)
    count = api.count()
    assert project.run(*pages.items(seed, way)).existing == count
    assert api.count() == count


@pytest.mark.parametrize("way", WAYS)
def test_paging_resumes_at_the_page_that_failed(project, api, seed, way):
    pages = Pages(api, a=5)
    pages.broken = 3
    assert project.run(*pages.items(seed, way)).failed == 1
    pages.broken = None
    api.requests.clear()
    assert project.run(*pages.items(seed, way)).ok
    assert api.targets[0] == "/rows?of=a&p=3"
    assert sorted(pages.rows) == ["a3", "a4"]


@pytest.mark.parametrize("way", WAYS)
def test_refresh_finds_new_pages(project, api, seed, way):
    pages = Pages(api, a=2)
    project.run(*pages.items(seed, way))
    pages.lengths["a"] = 4
    assert project.run(*pages.items(seed, way)).downloaded == 0
    project.run(*pages.items(seed, way), options={"refresh": True})
    assert "rows/a3.json" in project.files
    api.requests.clear()
    assert project.run(*pages.items(seed, way)).items[2].existing == 4
    assert api.count() == 0


@pytest.mark.parametrize("way", WAYS)
def test_page_count_is_a_cap(project, api, seed, way):
    project.run(*Pages(api, a=9).items(seed, way, pageCount=2))
    assert api.count("/rows") == 2


@pytest.mark.parametrize("way", WAYS)
def test_files_are_enough_without_the_cache(project, api, seed, way, tmp_path):
    items = Pages(api, a=3).items(seed, way)
    project.run(*items)
    files, count = project.files, api.count()
    assert project.run(*items, skipFetch=True, cache=tmp_path / "empty").items[2].existing == 3
    assert project.run(*items, cache=tmp_path / "empty").downloaded == 0
    assert api.count() - count == (3 if way == "link" else 0)
    assert project.files == files


@pytest.mark.parametrize("way", WAYS)
def test_a_finished_job_runs_offline_without_the_cache(project, api, seed, way, tmp_path):
    items = Pages(api, a=3).items(seed, way)
    count = project.run(*items).downloaded
    summary = project.run(*items, offline=True, cache=tmp_path / "empty")
    assert (summary.existing, summary.failed) == (count, 0)


@pytest.mark.parametrize("way", WAYS)
def test_a_moved_folder_needs_no_request(project, api, seed, way):
    items = Pages(api, a=3).items(seed, way)
    count = project.run(*items).downloaded
    project.data.rename("moved")
    assert project.run(*items, dataPath="moved").existing == count == api.count()


@pytest.mark.parametrize("way", WAYS)
def test_pages_without_an_output_get_their_own_files(project, api, seed, way):
    items = Pages(api, a=3, b=3).items(seed, way, output=None)
    summary = project.run(*items)
    assert summary.items[2].downloaded == 6
    assert project.run(*items).existing == len(project.files) == summary.downloaded


def test_a_next_link_that_loops_ends(project, api):
    api.serve("/b", {"next": "/a#again"})
    item = {"uri": api.serve("/a", {"next": "b"}), "output": "{page}.json", "next": "next"}
    assert project.run(item).ok
    assert api.targets == ["/a", "/b"]


def test_a_cursor_that_repeats_ends(project, api):
    project.run({"uri": api.serve("/a", {"c": "x y"}) + "?c={cursor}", "cursor": "c"})
    assert api.targets == ["/a?c=", "/a?c=x%20y"]


def test_a_server_that_repeats_its_last_page_ends(project, api):
    uri = api.route("/a", lambda asked: {"at": asked.at, "rows": [min(int(asked.query["p"]), 3)]})
    project.run({"uri": uri + "?p={page}", "pageStart": 1, "while": "rows[*]"})
    assert api.count() == 4


def test_while_goes_on_where_only_the_matched_field_repeats(project, api):
    def answer(asked):
        return {"rows": [{"id": asked.query["p"], "kind": "a"}] * (asked.query["p"] != "4")}

    project.run({"uri": api.route("/a", answer) + "?p={page}", "while": "rows[*].kind"})
    assert api.count() == 5


def test_while_takes_a_flag(project, api):
    uri = api.route("/a", lambda asked: {"p": asked.query["p"], "more": asked.query["p"] != "40"})
    project.run({"uri": uri + "?p={page}", "pageIncrement": 10, "while": "$.more"})
    assert api.count() == 5


@pytest.mark.parametrize("way", ["$.next", "link"])
def test_parameters_are_sent_once_and_a_dropped_key_is_put_back(project, api, monkeypatch, way):
    monkeypatch.setenv("KEY", "k3y-k3y")
    link = api.serve("/two", {}) + "?lang=en&p=2"
    api.serve("/one", {"next": link}, headers={"Link": f"<{link}>; rel=next"})
    project.run({"uri": api.url("/one?lang=en&k=${KEY}"), "next": way})
    assert api.targets == ["/one?lang=en&k=k3y-k3y", "/two?lang=en&p=2&k=k3y-k3y"]


def test_a_relative_link_counts_from_where_the_redirects_ended(project, api, monkeypatch):
    monkeypatch.setenv("BASE", api.url(""))
    api.route("/old", lambda asked: redirect("/new/one"))
    api.serve("/new/one", {"next": "two"})
    item = {"uri": "${BASE}/old", "output": "{page}.json", "next": "next"}
    project.run(item)
    (project.data / "1.json").unlink()
    project.run(item)
    assert api.targets == ["/old", "/new/one", "/new/two", "/new/two"]


def test_a_redirect_that_has_gone_no_longer_moves_a_relative_link(project, api):
    page = {"next": "two"}
    api.route("/old/one", lambda asked: redirect("/new/one"))
    api.serve("/new/one", page)
    api.serve("/new/two", {})
    item = {"uri": api.url("/old/one"), "output": "{page}.json", "next": "next"}
    project.run(item)
    api.serve("/old/one", page)
    api.serve("/old/two", {})
    project.run(item, options={"refresh": True})
    (project.data / "1.json").unlink()
    api.requests.clear()
    project.run(item)
    assert api.targets == ["/old/two"]


def test_a_cursor_goes_into_a_body(project, api):
    def answer(asked):
        after = json.loads(asked.body)["variables"]["after"]
        return {"end": {"": 'a"', 'a"': "b"}.get(after)}

    body = {"query": "query { rows { id } }", "variables": {"after": "{cursor}"}}
    item = {"uri": api.route("/graphql", answer), "body": body, "cursor": "end"}
    assert project.run(item).downloaded == len(project.files) == 3
    assert project.run(item).existing == 3


def test_html_is_paged_by_its_link(project, api):
    api.serve("/two", "<p>The end")
    uri = api.serve("/one", "<a rel=next href=two>More</a>")
    project.run({"uri": uri, "output": "{page}.html", "next": "a[rel=next]::attr(href)"})
    assert list(project.files) == ["0.html", "1.html"]


def test_a_next_that_is_no_url_is_a_failure(project, api):
    project.run({"uri": api.serve("/a", {"next": 2}), "next": "next"})
    assert 'use "cursor"' in project.errors[0]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (['</a>; rel="prev", </b?x=1,2>; rel="next"'], "/b?x=1,2"),
        (["</a>; rel=prev", "</b>; REL=Next"], "/b"),
        (['</a>; title="x, <y>; rel=next"; rel=last, </b>; rel="last next"'], "/b"),
        (['</a>; rel="next-archive"', "junk"], None),
    ],
)
def test_the_link_header(lines, expected):
    assert next_link(lines) == expected
