"""ls, show and stats."""

import base64
import random
from collections import Counter

import pytest
from support.origin import redirect

import fetchonce
from fetchonce.core.headers import Headers
from fetchonce.store import Entry, open_store, schema

PATHS = ["/", "/a", "/about", "/a/b?x=1", "/page1", "/page10", "/straße"]


def targets(entries):
    return sorted("/" + entry.url.split("/", 3)[3] for entry in entries)


def test_ls_gives_url_status_size_and_age(client, origin, clock, run):
    first = origin.serve("/first", b"x" * 2048)
    client.fetch(first)
    clock.advance(720)
    client.fetch(origin.url("/gone"))
    gone, page = client.cache.ls()
    assert (page.url, page.status_code, page.size, round(page.age, -1)) == (first, 200, 2048, 720)
    assert page.stored_size < page.size
    assert gone.status_code == 404
    assert run("ls").out.splitlines()[1].split() == ["200", "2", "KiB", "12", "min", first]
    assert [(row["url"], row["size"]) for row in run("ls", "--json").json][1] == (first, 2048)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", [*PATHS[:-1], "/stra%C3%9Fe"]),
        ("{origin}/a", ["/a"]),
        ("{origin}", ["/"]),
        (" {origin}/x/../a#part ", ["/a"]),
        ("{origin}/a/b?x=1", ["/a/b?x=1"]),
        ("{origin}/a*", ["/a", "/about", "/a/b?x=1"]),
        ("127.0.0.1:*/page*", ["/page1", "/page10"]),
        ("*?x=*", ["/a/b?x=1"]),
        ("/a", ["/a", "/a/b?x=1"]),
        ("page", ["/page1", "/page10"]),
        ("page1", ["/page1"]),
        ("straße", ["/stra%C3%9Fe"]),
        ("*ß*", ["/stra%C3%9Fe"]),
        ("bout", []),
        ("[a]_", []),
    ],
)
def test_patterns(client, site, pattern, expected):
    for path in PATHS:
        client.fetch(site.url(path))
    assert targets(client.cache.ls(pattern.format(origin=site.url("")))) == sorted(expected)


def test_filters(client, origin, clock, run):
    origin.serve("/old")
    origin.serve("/new")
    client.fetch(origin.url("/old", "a.localhost"))
    clock.advance(7200)
    client.fetch(origin.url("/new", "www.a.localhost"))
    client.fetch(origin.url("/a.localhost/", "b.localhost"))
    ls = client.cache.ls
    assert targets(ls(host="A.localhost")) == targets(ls(older_than="1h")) == ["/old"]
    assert targets(ls(host=f"a.localhost:{origin.port}")) == ["/old"]
    assert targets(ls(host="*a.localhost")) == targets(ls(status=200)) == ["/new", "/old"]
    assert targets(ls(status="4xx")) == ["/a.localhost/"]
    assert len(run("ls", "--newer-than", "1h", "--status", "2xx", "--json").json) == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["ls", "--status", "ok"], "--status"),
        (["ls", "--older-than", "soon"], "--older-than"),
        (["ls", " "], "pattern"),
        (["gc", "--max-size", "big"], "--max-size"),
        (["show", "example.org"], "no scheme"),
        (["show", "http://localhost/", "--variant", "0"], "variant"),
        (["why", "ftp://localhost/"], "only http"),
        (["export", "pages.zip"], ".warc.gz"),
        (["import", "missing.har"], "No such file"),
    ],
)
def test_bad_usage_is_named(run, arguments, named):
    ran = run(*arguments)
    assert (ran.status, ran.out) == (2, "")
    assert named in ran.err


def test_an_unknown_filter_fails_at_once():
    with pytest.raises(fetchonce.UsageError, match="hots"):
        fetchonce.Client().cache.ls(hots="a")


def test_looking_does_not_create_a_cache(cache, run, tmp_path):
    url = "http://localhost/"
    assert run("ls", "--json").json == []
    assert run("stats", "--json").json["entries"] == 0
    assert run("why", url, "--ttl", "http").out == "miss: nothing is stored for this URL\n"
    assert [run(name, url).status for name in ("show", "diff", "rm")] == [1, 2, 1]
    assert run("gc").status == run("stats").status == run("export", tmp_path / "a.har").status == 0
    assert not cache.exists()


def test_an_unreachable_redis_is_an_error(new_origin, run):
    closed = new_origin()
    closed.stop()
    for name, status in (("ls", 1), ("stats", 1), ("why", 1), ("diff", 2)):
        url = [closed.url()] * (name in ("why", "diff"))
        ran = run(name, *url, "--cache", f"redis://:hunter2@127.0.0.1:{closed.port}")
        assert ran.status == status
        assert "hunter2" not in ran.err


def test_show_gives_headers_metadata_and_bytes(client, origin, run):
    body = bytes(range(256))
    url = origin.serve("/file", body, headers=[("X-Part", "1"), ("X-Part", "2")])
    client.fetch(url)
    stored = client.cache.show(url)
    assert (stored.content, stored.headers.get_list("x-part")) == (body, ["1", "2"])
    assert "200 OK" in run("show", url).out
    assert "X-Part: 1\nX-Part: 2\n" in run("show", url).out
    assert run("show", url, "--body").raw == run("show", stored.key, "--body").raw == body
    assert base64.b64decode(run("show", url, "--body", "--json").json["body_base64"]) == body


def test_variants_begin_with_the_plain_one(client, origin, run):
    url = origin.route("/", lambda asked: asked.headers.get("Accept-Language", "plain"))
    client.fetch(url)
    client.fetch(url, headers={"Accept-Language": "de"}, cookies={"theme": "dark"})
    assert [run("show", url, "--body", "--variant", n).out for n in (1, 2)] == ["plain", "de"]
    assert "Accept-Language, cookie theme" in run("show", url).out
    assert len(run("show", url, "--json").json["variants"]) == 2
    assert run("show", url, "--variant", 3).status == 2


def test_the_body_is_the_one_after_redirects(client, origin, run):
    origin.serve("/new", b"here")
    url = origin.route("/old", lambda asked: redirect("/new", 301))
    client.fetch(url)
    assert "Location: /new" in run("show", url).out
    assert run("show", url, "--body").out == "here"


def test_urls_with_masked_values(client, site, run):
    client.fetch(site.url("/?api_key=s3cret&q=1"))
    client.fetch(site.url("/?_ts=5&q=2"), ignore="_ts")
    client.fetch(site.url("/?key=first"))
    listed = run("ls").out
    assert "s3cret" not in listed
    for entry in client.cache.ls():
        assert client.cache.show(entry.url).key == entry.key
    assert client.cache.show(site.url("/?_ts=9&q=2")).content == b"/?_ts=5&q=2"
    assert client.cache.show(site.url("/?api_key=s3cret&q=1")).tags == ["private"]
    assert client.cache.variants(site.url("/?key=second")) == []
    assert client.cache.rm(site.url("/?key=second")) == 0
    assert "s3cret" not in run("show", site.url("/other?api_key=s3cret")).err


def test_stats(client, origin, clock, run):
    origin.serve("/", b"text " * 20_000)
    client.fetch(origin.url("/", "big.localhost"))
    client.fetch(origin.url("/?again", "big.localhost"))
    clock.advance(2 * 86400)
    client.fetch(origin.url("/", "small.localhost"))
    stats = client.cache.stats()
    assert (stats.entries, stats.size) == (3, 300_000)
    assert stats.stored_size == sum(entry.stored_size for entry in client.cache.ls()) < 3000
    assert [(host.host.split(".")[0], host.entries) for host in stats.hosts] == [
        ("big", 2),
        ("small", 1),
    ]
    assert list(stats.ages.values()) == [1, 0, 2, 0, 0]
    assert stats.location in run("stats").out
    assert "#" * 24 in run("stats").out
    assert run("stats", "--json").json["hosts"][0]["entries"] == 2


def test_the_sums_agree_with_the_listing_after_any_changes(client, location, monkeypatch, clock):
    monkeypatch.setattr(schema, "TALLY_EVERY", 7)
    store, choose = open_store(location), random.Random(3)
    for step in range(900):
        number = choose.randrange(150)
        key = number.to_bytes(32)
        if choose.random() < 0.35:
            store.delete(key)
        else:
            url, age = f"http://h{number % 30}/{number}", choose.choice([0, 7200, 10**7])
            body = choose.randbytes(choose.randrange(3000))
            store.save(Entry(key, "GET", url, "", 200, "", Headers(), body, clock.now() - age), 9e9)
        if step % 30 == 29:
            stats, listed, sizes = client.cache.stats(), list(client.cache.ls()), Counter()
            for entry in listed:
                sizes[entry.url.split("/")[2]] += entry.stored_size
            assert (stats.entries, stats.size) == (len(listed), sum(row.size for row in listed))
            assert [host.stored_size for host in stats.hosts] == [
                size for _, size in sizes.most_common(10)
            ]
            assert stats.ages["under 1 h"] == sum(row.age < 3600 for row in listed)


def test_what_a_spider_made_of_a_page_is_hidden_and_goes_with_it(client, location, site, tmp_path):
    page = client.fetch(site.url("/"))
    store, key = open_store(location), page.key[:12] + bytes(20)
    made = Entry(key, "PARSED", page.url, "", 200, "", Headers(), b"?", page.timestamp)
    made.flags = Entry.PARSED
    store.save(made, 60)
    assert len(list(client.cache.ls())) == len(client.cache.variants(page.url)) == 1
    assert client.cache.export(tmp_path / "a.har") == (1, {})
    assert client.cache.rm(page.url) == 1
    assert store.load(key, 0) is None


def test_show_prefers_the_entry_for_the_credentials_in_its_url(client, site):
    targets = ["/?api_key=ann", "/?api_key=bob"]
    for target in targets:
        client.fetch(site.url(target))
    assert [client.cache.show(site.url(target)).text for target in targets] == targets


def test_a_file_does_not_pass_for_an_empty_cache(run, tmp_path):
    (tmp_path / "a.har").touch()
    ran = run("ls", "--cache", tmp_path / "a.har")
    assert (ran.status, "cannot read" in ran.err) == (1, True)
