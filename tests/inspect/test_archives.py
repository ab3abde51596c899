"""Exports, and imports of them."""

import gzip
import json
import random

import pytest
from support.origin import Answer, redirect
from support.processes import command
from warcio.archiveiterator import ArchiveIterator

import fetchonce

VISITOR_ID = "vid=8f3a9c1d7b2e4f60a5d9c3b1e7f2a4c6"


@pytest.fixture(params=["a.warc", "a.warc.gz", "A.HAR"])
def archive(request, tmp_path):
    return tmp_path / request.param


def contents(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def facts(response):
    headers = response.headers.multi_items()
    when = round(response.timestamp, 3)
    return response.status_code, response.reason, headers, response.content, when


def test_an_export_serves_the_same_bytes_offline(client, origin, archive, elsewhere, location):
    latin = {"Content-Type": "text/html; charset=latin-1", "X-Name": "caf\xe9", "X-Empty": ""}
    origin.route("/echo", lambda asked: asked.body + str(asked.headers["Accept-Language"]).encode())
    origin.route("/moved", lambda asked: redirect("/binary", 301))
    origin.route("/chunked", lambda asked: iter([b"5\r\nhello", b"\r\n0\r\n\r\n"]))
    origin.serve("/binary", random.Random(1).randbytes(70_000))
    origin.serve("/latin", "café".encode("latin-1"), headers=latin)
    origin.serve("/mislabelled", "\ufeffcafé\0\r\n\r\nWARC/1.1\r\n\u2028", headers=latin)
    origin.serve("/zipped", gzip.compress(b"text"), headers={"Content-Encoding": "gzip"})
    origin.serve("/unknown", b"??", headers={"Content-Encoding": "odd"})
    origin.serve("/empty", status=204)
    calls = [(path, {}) for path in [*origin.routes, "/missing?q=é"]] + [
        ("/binary", {"method": "HEAD"}),
        ("/echo", {"headers": {"Accept-Language": "de"}}),
        ("/echo?a&_ts=1", {"ignore": "_ts"}),
        *(("/echo", {"method": "POST", "json": [n], "cache_post": True}) for n in (1, 2)),
    ]
    for path, arguments in calls:
        client.fetch(origin.url(path), **arguments)
    expected = [facts(client.fetch(origin.url(path), **arguments)) for path, arguments in calls]
    assert client.cache.export(archive) == (len(calls), {})
    assert elsewhere.cache.import_(archive) == (len(calls), {})
    client.cache.rm("*")
    client.cache.import_(archive)
    origin.stop()
    for reader in (elsewhere, client):
        got = [reader.fetch(origin.url(path), offline=True, **given) for path, given in calls]
        assert list(map(facts, got)) == expected
    with pytest.raises(fetchonce.NotCached):
        elsewhere.fetch(origin.url("/echo"), headers={"Accept-Language": "fr"})
    assert client.cache.gc(older_than=0, max_size=1).removed == 0


def test_an_export_holds_no_secrets(origin, archive, elsewhere, run):
    origin.fallback = lambda asked: "private page"
    headers = {"Set-Cookie": VISITOR_ID, "X-Auth-Token": "s3cret", "X-Session-Id": "s3cret"}
    headers["Link"] = '</a?signature=s3cret>; rel="prev", </b?page_token=2>; rel="next"'
    public = origin.serve("/public", "<form method=post>", headers=headers)
    form = origin.serve("/form", "<form method=post>")
    origin.route("/signed", lambda asked: redirect("/file?signature=s3cret"))
    with fetchonce.Client() as visitor:
        visitor.fetch(public)
        visitor.fetch(form)
    for number, arguments in enumerate(
        [
            {"headers": {"Authorization": "Bearer s3cret"}},
            {"headers": {"X-Api-Key": "s3cret"}, "ignore": "x-api-key"},
            {"auth": ("ann", "s3cret")},
            {"cookies": {"session": "s3cret"}},
            {"params": {"access_token": "s3cret"}},
            {"params": {"q": "s3cret"}, "secrets": "s3cret"},
            {"identity": "ann"},
            {"method": "POST", "json": {"api_key": "s3cret"}, "cache_post": True},
        ]
    ):
        fetchonce.fetch(origin.url(f"/{number}"), **arguments)
    fetchonce.fetch(origin.url("/signed"))
    assert "Left out 10: fetched with credentials" in run("export", archive).out
    for secret in (b"s3cret", b"private page", VISITOR_ID[4:].encode(), b"Set-Cookie"):
        assert secret not in contents(archive)
    elsewhere.cache.import_(archive)
    assert elsewhere.fetch(public).headers["link"] == headers["Link"].replace("s3cret", "***")
    assert elsewhere.fetch(form).ok


def test_a_replay_keeps_to_the_choices_of_its_session(client, origin, archive, elsewhere):
    origin.route("/set", lambda asked: redirect("/price", set_cookie=asked.query["to"]))
    origin.route("/price", lambda asked: asked.cookies.get("currency", "none"))
    paths = ["/set?to=currency=USD", "/set?to=currency=EUR", "/price"]
    for path in paths:
        fetchonce.fetch(origin.url(path))
    assert client.cache.export(archive) == (5, {})
    assert b"set-cookie" not in contents(archive).lower()
    elsewhere.cache.import_(archive)
    pages = [fetchonce.fetch(origin.url(p), cache=elsewhere.cache.location) for p in paths]
    assert [(page.text, page.from_cache) for page in pages] == [
        (text, True) for text in ("USD", "EUR", "none")
    ]


@pytest.mark.parametrize(
    "cookie",
    [
        *("user=ann", "uid=7", "admin=true", "lang=8f3a9c1d7b2e4f60a5"),
        *("golang_user=ann", "themeforest_uid=7", "region=qzkXJhfTbWpLmnRs"),
    ],
)
def test_a_cookie_that_may_be_no_choice_stays_out(origin, tmp_path, cookie):
    origin.route("/set", lambda asked: redirect("/page", set_cookie=cookie))
    origin.serve("/page", "private page")
    fetchonce.fetch(origin.url("/set"))
    fetchonce.Client().cache.export(path := tmp_path / "a.har")
    assert cookie not in path.read_text()
    assert "private page" not in path.read_text()


SUITE = """
import os, requests

def test_listing():
    session, site, token, items = requests.Session(), os.environ["SITE"], None, []
    session.get(site + "home")
    while not items or token:
        page = session.get(site + "items", params={"page_token": token}).json()
        items, token = items + page["items"], page["next"]
    assert items == ["en 0", "en 1", "en 2"]
"""


def test_a_recorded_suite_passes_offline(origin, location, tmp_path, monkeypatch, run):
    def items(asked):
        page = int(asked.query.get("page_token", 0))
        return {"items": [f"{asked.cookies['lang']} {page}"], "next": page < 2 and page + 1}

    origin.route("/items", items)
    origin.serve("/home", headers=[("Set-Cookie", "lang=en"), ("Set-Cookie", VISITOR_ID)])
    (tmp_path / "test_suite.py").write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SITE", origin.url("/"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    assert command("exec", "--cache", "recording", "-m", "pytest").returncode == 0
    assert run("export", "a.har", "--cache", "recording", "--json").json["entries"] == 4
    origin.stop()
    run("import", "a.har")
    monkeypatch.setenv("FETCHONCE_OFFLINE", "1")
    assert b"1 passed" in command("exec", "-m", "pytest").stdout


def test_private_entries_replay_with_any_token_under_their_identity(site, archive, elsewhere, run):
    def bearer(token):
        return {"Authorization": f"Bearer {token}"}

    fetchonce.fetch(site.url("/named"), headers=bearer("s3cret"), identity="ci")
    fetchonce.fetch(site.url("/unnamed"), headers=bearer("s3cret"))
    assert run("export", archive, "--include-private", "--json").json["entries"] == 2
    assert b"s3cret" not in contents(archive)
    assert archive.stat().st_mode & 0o077 == 0
    elsewhere.cache.import_(archive)
    assert elsewhere.fetch(site.url("/named"), headers=bearer("any"), identity="ci").ok
    assert elsewhere.fetch(site.url("/unnamed"), headers=bearer("s3cret")).ok
    for path in ("/named", "/unnamed"):
        with pytest.raises(fetchonce.NotCached):
            elsewhere.fetch(site.url(path), headers=bearer("any"))
    assert elsewhere.cache.export(archive.with_name("again.har")).entries == 0


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_warcio_reads_an_export(site, tmp_path, name):
    fetchonce.fetch(site.url("/a"))
    fetchonce.fetch(site.url("/b"), method="HEAD")
    fetchonce.Client().cache.export(tmp_path / name)
    with open(tmp_path / name, "rb") as file:
        found = [
            (record.rec_type, record.content_stream().read(), record.digest_checker.passed)
            for record in ArchiveIterator(file, check_digests="raise")
        ]
    assert found[1:] == [("response", b"", True), ("request", b"", True), ("response", b"/a", True)]


def test_a_pattern_chooses_and_nothing_never_replaces_an_archive(site, tmp_path, run):
    path = tmp_path / "a.har"
    for page in ("/a", "/b"):
        fetchonce.fetch(site.url(page))
    assert run("export", path, "*/a").out == f"Exported 1 entry to {path}.\n"
    assert run("export", path, "*/c").status == 1
    assert run("export", tmp_path / "missing" / "a.har").status == 1
    (entry,) = json.loads(path.read_bytes())["log"]["entries"]
    assert entry["response"]["content"]["text"] == "/a"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.har", "cache"]


def test_the_newer_version_wins(client, origin, tmp_path, clock):
    url = origin.sequence("/", "old", "new")
    for name in ("old.warc", "new.warc"):
        clock.advance(10)
        client.fetch(url, refresh=True)
        client.cache.export(tmp_path / name)
    assert client.cache.import_(tmp_path / "old.warc") == (0, {"older than what is stored": 1})
    client.cache.rm("*")
    for name in ("old.warc", "new.warc", "new.warc"):
        client.cache.import_(tmp_path / name)
    assert client.cache.diff(url).lines[1:] == ["-old", "+new"]


def test_an_edited_url_is_believed(site, tmp_path, elsewhere):
    path = tmp_path / "a.har"
    fetchonce.fetch(site.url("/?page=1"))
    fetchonce.Client().cache.export(path)
    path.write_text(path.read_text().replace("page=1", "page=2"))
    elsewhere.cache.import_(path)
    assert elsewhere.fetch(site.url("/?page=2")).text == "/?page=2"
    assert elsewhere.cache.why(site.url("/?page=1")).outcome == "miss"


def test_an_edited_body_is_believed(origin, tmp_path, elsewhere):
    path, url = tmp_path / "a.har", origin.serve("/", "for ann@localhost")
    fetchonce.fetch(url)
    fetchonce.Client().cache.export(path)
    path.write_text(path.read_text().replace("ann@localhost", "you"))
    elsewhere.cache.import_(path)
    page = elsewhere.fetch(url)
    assert (page.text, page.headers["content-length"]) == ("for you", "7")


def exported(origin, archive, count=3):
    origin.fallback = lambda asked: Answer(asked.target * 30, 200, {"ETag": '"1"'})
    for number in range(count):
        fetchonce.fetch(origin.url(f"/{number}"))
    fetchonce.Client().cache.export(archive)
    return archive.read_bytes()


@pytest.mark.parametrize(
    "harm",
    [lambda data: data[:-30], lambda data: b"", lambda data: b"<html>", lambda data: data + b"x"],
)
def test_a_damaged_archive_stores_nothing(origin, archive, elsewhere, run, harm):
    archive.write_bytes(harm(exported(origin, archive)))
    ran = run("import", archive, "--cache", elsewhere.cache.location)
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith(f"fetchonce: cannot import {archive}: ")
    assert elsewhere.cache.stats().entries == 0


def test_any_damage_is_refused_or_harmless(origin, archive, elsewhere):
    whole, choose, refusals = exported(origin, archive), random.Random(4), 0
    for _ in range(300):
        start = choose.randrange(len(whole))
        filler = choose.choice([b"", b"\n", b"9", b'"', b"null", choose.randbytes(3)])
        archive.write_bytes(whole[:start] + filler + whole[start + choose.choice([1, 9, 9999]) :])
        try:
            elsewhere.cache.import_(archive)
        except fetchonce.UsageError:
            refusals += 1
            assert elsewhere.cache.stats().entries == 0
            continue
        for entry in elsewhere.cache.ls():
            stored = elsewhere.cache.show(entry.key)
            assert "HAR" in archive.name or stored.content in {b"/%d" % n * 30 for n in range(3)}
        elsewhere.cache.rm("*")
    assert refusals > 100
