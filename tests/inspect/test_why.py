import logging
import random
import ssl

import pytest
import trustme
from support.origin import Answer, redirect

import fetchonce

GERMAN = {"Accept-Language": "de"}


def test_a_hit(client, site, clock, run):
    client.fetch(site.url())
    clock.advance(725)
    assert run("why", site.url()).out == "hit: 12 min old, ttl 1h\n"
    assert run("why", site.url(), "--json", "-i", "-s").json["outcome"] == "hit"
    assert site.count() == 1


@pytest.mark.parametrize(
    ("path", "arguments", "expected"),
    [
        ("/other", {}, "miss: nothing is stored for this URL"),
        ("/?a=1&_ts=1", {"headers": GERMAN}, "miss: stored with another Accept-Language"),
        ("/?a=1&_ts=1", {"cookies": {"c": "1"}}, "miss: stored with another cookie c"),
        (
            "/?a=1&_ts=2",
            {},
            "miss: an entry differs only in the parameter `_ts`; try `--ignore _ts`",
        ),
        ("/?_ts=1&a=1", {}, "miss: an entry differs only in the order of its parameters"),
        ("/?a=1&_ts=2", {"ignore": "_ts"}, "miss: stored before `ignore` was given"),
        ("/?a=1&_ts=1", {"ttl": 60}, "miss: expired, 10 min old, ttl 1m"),
        ("/?a=1&_ts=1", {"refresh": True}, "miss: refresh was asked for"),
        ("/?a=1&_ts=1", {"reject": "a=1"}, "miss: the stored copy matches reject"),
        ("/?a=1&_ts=1", {"auth": ("a", "b")}, "miss: stored without credentials"),
        ("/?a=1&_ts=1", {"method": "HEAD"}, "miss: stored only for GET"),
        ("/?a=1&_ts=1", {"method": "POST"}, "bypass: POST is not cached"),
        ("/?a=1&_ts=1", {"headers": {"Cache-Control": "no-store"}}, "bypass: the request says"),
        ("/?a=1&_ts=1", {"ttl": 1, "offline": True}, "stale: 10 min old, ttl 1s; offline"),
        ("/?a=1&_ts=1", {"ttl": 1, "stale_while_revalidate": True}, "stale: 10 min old"),
        ("/other", {"offline": True}, "miss: nothing is stored for this URL; offline"),
    ],
)
def test_reasons(client, site, clock, caplog, path, arguments, expected):
    client.fetch(site.url("/?a=1&_ts=1"))
    clock.advance(605)
    explanation = client.cache.why(site.url(path), **arguments)
    assert str(explanation).startswith(expected)
    assert site.count() == 1
    with caplog.at_level(logging.DEBUG, "fetchonce"):
        try:
            assert client.fetch(site.url(path), **arguments).cache_status == explanation.outcome
        except fetchonce.NotCached:
            assert explanation.outcome == "miss"
    assert sum(message.endswith(str(explanation)) for message in caplog.messages) == 1


def test_it_foretells_any_fetch(client, origin, clock):
    choose = random.Random(8)
    origin.fallback = lambda asked: Answer("page", 200, {"Cache-Control": "max-age=100"})
    origin.route("/moved", lambda asked: redirect("/a", 301))
    origin.serve("/cookie", headers={"Set-Cookie": "currency=EUR"})
    origin.serve("/broken", status=500)
    for _ in range(200):
        clock.advance(choose.choice([0, 0, 70]))
        url = origin.url(choose.choice(["/a", "/b?x=1", "/moved", "/cookie", "/broken"]))
        arguments = {
            "method": choose.choice(["GET"] * 12 + ["HEAD", "POST"]),
            "ttl": choose.choice([0, 100, "1d", "1d", "http"]),
            "headers": choose.choice([{}, {}, GERMAN]),
        }
        foretold = client.cache.why(url, **arguments).hops
        response = client.fetch(url, **arguments)
        happened = [hop.cache_status for hop in (*response.history, response)]
        assert [hop.outcome for hop in foretold] == happened[: len(foretold)]
        assert len(foretold) == len(happened) or foretold[-1].outcome != "hit"


def test_it_follows_stored_redirects(client, site, run):
    url = site.route("/old", lambda asked: redirect("/new", 301))
    client.fetch(url)
    client.cache.rm(site.url("/new"))
    lines = run("why", url).out.splitlines()
    assert [lines[0], lines[1][:4], lines[2], lines[3][:5]] == [
        *(url, "hit:"),
        *(site.url("/new"), "miss:"),
    ]


def test_it_changes_nothing(client, origin, clock, run):
    url = origin.serve("/", headers={"Set-Cookie": "a=1"})
    fetchonce.fetch(url)
    assert client.cache.why(url).outcome == "hit"
    assert client.cookies == {}
    limit = client.cache.stats().max_size
    assert run("why", url, "--ttl", "forever", "--max-size", "1MB").status == 0
    assert client.cache.stats().max_size == limit
    assert client.cache.gc(older_than=0).removed == 1


def test_a_write_is_named(client, site):
    client.fetch(site.url())
    client.fetch(site.url(), "PUT", data="x")
    assert "expired by a write" in client.cache.why(site.url()).reason


def test_a_large_download(origin, run, tmp_path):
    url, path = origin.serve("/big", bytes(17 * 2**20)), tmp_path / "big"
    fetchonce.download(url, path)
    assert run("why", url, "-o", path).out.startswith("hit")
    assert run("show", url, "--body").status == 1
    assert run("export", tmp_path / "a.har", "--json").json["entries"] == 0
    path.unlink()
    assert "receipt" in run("why", url, "-o", path).out


def test_a_verified_copy_serves_a_caller_who_does_not_verify(new_origin, tmp_path, clock):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    url = new_origin(context).sequence("/", "verified", "unverified")
    client = fetchonce.Client(verify=trusted)
    client.fetch(url)
    assert client.fetch(url, verify=False).cache_status == "hit"
    clock.advance(7200)
    assert client.fetch(url, verify=False, stale_while_revalidate=True).text == "unverified"
    assert client.fetch(url, ttl="1d").text == "verified"


@pytest.mark.parametrize(
    ("first", "second", "ttl", "status"),
    [
        ("1,2", " 1, 2 ", "http", "hit"),
        ('"1,2"', '"1, 2"', "http", "miss"),
        ("1,2", "1, 2", "1h", "miss"),
    ],
)
def test_spaces_around_commas_in_a_header(origin, first, second, ttl, status):
    url = origin.serve("/", headers={"Vary": "Foo", "Cache-Control": "max-age=99"})
    fetchonce.fetch(url, headers={"Foo": first}, ttl=ttl)
    assert fetchonce.fetch(url, headers={"Foo": second}, ttl=ttl).cache_status == status
