"""Headers, bodies, secrets and rates."""

import asyncio
import json

import pytest
from support.origin import Answer, redirect

from fetchonce.core import sending
from fetchonce.pipeline import ConfigError, downloader

SECRET = 's3cr3t/"t0ken"'
TRICKY = 'a"b\\&=<é'


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)


def test_an_item_overrides_the_request_of_the_config(project, api, seed):
    first = seed(id=[7]) | {"method": "GET"}
    own = {"uri": api.url("/{id}"), "method": "put", "headers": {"x-one": "{id}", "X-Two": None}}
    headers = {"X-One": "1", "X-Two": 2, "X-Later": "{id}"}
    project.run(first, own, {"uri": api.url("/z")}, headers=headers, body={"all": True})
    assert [(r.method, r.body, *map(r.headers.get, headers)) for r in api.requests] == [
        ("GET", b"", "1", "2", None),
        ("PUT", b'{"all": true}', "7", None, "7"),
        ("POST", b'{"all": true}', "1", "2", "7"),
    ]


@pytest.mark.parametrize(
    ("body", "given_type", "sent_type", "expected"),
    [
        ({"q": ["{v}", 1.5]}, None, "application/json", json.dumps({"q": [TRICKY, 1.5]})),
        ('{"q": "{v}", "n": {n}}', None, "application/json", json.dumps({"q": TRICKY, "n": 5})),
        ('{"q": {v}}', None, "application/json", json.dumps({"q": TRICKY})),
        ("q={v}", None, "application/x-www-form-urlencoded", "q=a%22b%5C%26%3D%3C%C3%A9"),
        ({"q": ["{n}", "é"]}, *["application/x-www-form-urlencoded"] * 2, "q=5&q=%C3%A9"),
        ("<q>{v}</q>", None, "application/xml", "<q>a&quot;b\\&amp;=&lt;é</q>"),
        ("{ a{{id}} } $${X} {v}", "text/plain", "text/plain", "{ a{id} } ${X} " + TRICKY),
    ],
)
def test_a_value_stays_data_in_a_body(project, api, seed, body, given_type, sent_type, expected):
    item = {"uri": api.url("/x"), "body": body, "headers": {"content-type": given_type}}
    project.run(seed(v=[TRICKY], n=[5]), item)
    assert api.requests[1].headers["Content-Type"] == sent_type
    assert api.requests[1].body.decode() == expected


def test_a_value_cannot_add_a_header(project, api, seed):
    item = {"uri": api.url("/x"), "headers": {"X-Id": "{v}"}}
    assert project.run(seed(v=["a\r\nX-Other: 1"]), item).failed == 1
    assert api.count() == 1


def test_secrets_reach_the_server_and_nothing_else(project, api, tmp_path):
    api.fallback = lambda asked: Answer({}, 403 if "bad" in asked.target else 200)
    request = {"headers": {"X-Own": "Key ${TOKEN}"}, "body": {"t": "${TOKEN}"}}
    items = [{"uri": api.url(f"/{path}/${{TOKEN}}?t=${{TOKEN}}")} for path in ("good", "bad")]
    summary = project.run(*items, **request)
    asked = api.requests[0]
    assert asked.query["t"] == json.loads(asked.body)["t"] == SECRET
    assert asked.headers["X-Own"] == f"Key {SECRET}"
    assert (summary.downloaded, summary.failed) == (1, 1)
    for path in tmp_path.rglob("*"):
        assert "s3cr3t" not in path.name
        assert path.is_dir() or b"s3cr3t" not in path.read_bytes()
    assert "s3cr3t" not in repr(summary)


def test_a_secret_that_the_server_repeats_stays_out_of_names_and_logs(project, api, seed):
    links = [api.url(f"/{path}?t=s3cr3t%2F%22t0ken%22") for path in ("good", "bad")]
    api.serve("/bad", status=500)
    project.run(seed(link=links), {"uri": "{link}"}, headers={"X-Own": "${TOKEN}"})
    assert (len(project.files), len(project.errors)) == (2, 1)
    assert "s3cr3t" not in str([*project.files, *project.errors])


def test_downloaded_values_are_never_expanded(project, api, seed):
    marked = "\ue000=TOKEN\ue000"
    first = seed(link=[api.url("/x?a=${TOKEN}&b=" + marked)]) | {"headers": {"A": "${TOKEN}"}}
    project.run(first, {"uri": "{link}", "body": "{link}", "headers": {"X-Link": "{link}"}})
    asked = api.requests[1]
    assert asked.query == {"a": "${TOKEN}", "b": marked}
    assert "s3cr3t" not in f"{asked.body}{asked.headers}"


def test_secrets_go_only_to_origins_that_the_config_spells_out(project, api, seed, new_origin):
    other = new_origin()
    other.fallback = lambda asked: {}
    api.serve("/paged", {"next": other.url("/next")})
    api.route("/moved", lambda asked: redirect(other.url("/moved"), 307))
    summary = project.run(
        seed(link=[api.url("/own"), other.url("/link")]),
        {"uri": "{link}"},
        {"uri": api.url("/paged?t=${TOKEN}"), "next": "next"},
        {"uri": api.url("/moved")},
        {"uri": "{link}?t=${TOKEN}"},
        {"uri": "{link}", "body": {"t": "${TOKEN}"}},
        {"uri": api.url("/moved"), "body": {"t": "${TOKEN}"}},
        headers={"X-Own": "${TOKEN}", "Authorization": "Bearer written", "X-Plain": "1"},
    )
    assert [item.failed for item in summary.items] == [0, 0, 0, 0, 1, 1, 1]
    assert other.targets == ["/link", "/next", "/moved"]
    for asked in other.requests:
        assert [*map(asked.headers.get, ("X-Own", "Authorization", "X-Plain"))] == [None, None, "1"]
    assert all(asked.headers["X-Own"] == SECRET for asked in api.requests)


def test_variables_fill_user_info(project, api):
    api.serve("/one", {"next": "/two"})
    project.run({"uri": api.url("/one", "me:${TOKEN}@127.0.0.1"), "next": "next"})
    sent = [asked.headers["Authorization"] for asked in api.requests]
    assert sent == ["Basic bWU6czNjcjN0LyJ0MGtlbiI="] * 2


def test_an_unset_variable_fails_before_any_request(project, api):
    with pytest.raises(ConfigError, match=r"items\[1\].*NOT_SET_ANYWHERE is not set"):
        project.run({"uri": api.url("/a")}, {"uri": api.url("/${NOT_SET_ANYWHERE}")})
    assert api.count() == 0


def test_an_unset_variable_in_the_configs_headers_is_reported_there(project, api):
    with pytest.raises(ConfigError, match=r"config: headers\.X-Key: .*NOT_SET_ANYWHERE"):
        project.run({"uri": api.url("/a")}, headers={"X-Key": "${NOT_SET_ANYWHERE}"})


@pytest.mark.parametrize(
    "keys",
    [
        {"headers": {"Authorization": "Bearer written"}},
        {
            "headers": {"Authorization": "Bearer written"},
            "items": [{"uri": "http://HOST/", "headers": {"Authorization": None}}],
        },
        {"body": {"login": [{"password": "written"}]}},
        {"body": "user=a&password=written"},
        {"body": '{"api_key": "written"}'},
        {"items": [{"uri": "http://HOST/?token=written"}]},
        {"proxy": "http://me:written@HOST"},
    ],
)
def test_a_written_secret_does_not_go_to_a_cluster(project, api, keys):
    keys = json.loads(json.dumps(keys).replace("HOST", api.url().split("/")[2]))
    with pytest.raises(ValueError, match=r"\$\{NAME\}") as refusal:
        project.run({"uri": api.url("/a")}, **keys, options={"cluster": api.url()})
    assert "Bearer" not in str(refusal.value)


@pytest.fixture
def turns(monkeypatch):
    """The name and the interval of each turn that is granted."""
    from fetchonce.store.sqlite import SQLiteStore

    granted, take_turn = [], SQLiteStore.take_turn

    def record(store, name, interval):
        is_granted, wait = take_turn(store, name, interval)
        if is_granted:
            granted.append((name.partition(" ")[0], round(interval, 1)))
        return is_granted, wait

    monkeypatch.setattr(SQLiteStore, "take_turn", record)
    return granted


@pytest.mark.parametrize(
    ("keys", "job_interval", "host_interval"),
    [
        ({}, 1.0, None),
        ({"rate": "2/s"}, None, 0.5),
        ({"rate": "2/s", "callRatePerMin": 30}, 2.0, 0.5),
    ],
)
def test_which_rates_hold(project, api, turns, keys, job_interval, host_interval):
    project.run({"uri": api.url("/a")}, **{"callRatePerMin": None} | keys)
    intervals = dict(turns)
    assert intervals.get("job") == job_interval
    assert intervals.get(f"127.0.0.1:{api.port}") == host_interval


def test_the_rate_spans_hosts_and_redirects_but_not_hits(project, api, seed, turns):
    api.route("/old", lambda asked: redirect("/new"))
    items = seed(site=list("abc")), {"uri": api.url("/old", "{site}.localhost")}
    project.run(*items, callRatePerMin=1200, ttl="1h")
    assert len(turns) >= api.count() == 7
    turns.clear()
    assert project.run(*items, callRatePerMin=1200, ttl="1h", dataPath="again").downloaded == 4
    assert turns == []


def test_a_long_retry_after_is_waited_out(project, api, monkeypatch, caplog):
    for module in (sending, downloader):
        monkeypatch.setattr(module, "MAX_SILENT_WAIT", 0.1)
    api.sequence("/0", Answer(b"", 429, {"Retry-After": "2"}), {})
    assert project.run({"uri": api.url("/{page}"), "pageCount": 2}, concurrency=1).downloaded == 2
    assert api.statuses == [429, 200, 200]
    assert "waiting" in caplog.text


def test_it_runs_inside_an_event_loop(project, api):
    async def notebook_cell():
        return project.run({"uri": api.url("/a")})

    assert asyncio.run(notebook_cell()).downloaded == 1
