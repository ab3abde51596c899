"""Each spider of `project/shop` runs plain, cold and warm, and must do the same each time."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import brotli
import pytest
from support.origin import Answer, Origin, redirect

PROJECT = Path(__file__).parent / "project"
NAMES = re.findall(r'^    name = "(.*)"', (PROJECT / "shop/spiders.py").read_text("utf-8"), re.M)
HTML = {"Content-Type": "text/html; charset=utf-8"}

# Why some callbacks of a spider cannot be replayed. All those of the other spiders must be.
LIVE = {
    "search-form": {"response_not_cached"},
    "awaits": {"outside_world"},
    "engine": {"outside_world"},
    "counts": {"changed_state"},
    "global": {"changed_state"},
    "numbers": {"opaque_state"},
    "sets-then-reads": {"changed_state"},
    "raises": {"raised"},
    "selectors": {"unstorable"},
    "fills-a-list": {"changed_state"},
    "retries": {"parsed"},  # What the first run parsed were retries, which it can tell.
}
ASKED_AGAIN = {"search-form": {"/search"}, "two-logins": {"/login", "/account"}}
# Which of several pages is first to link to another depends on timing.
RACING = {"every-link", "own-middleware"}
COMPARED_STATS = (
    *("dupefilter/", "offsite/", "depth/", "request_depth_count", "urllength/", "item_"),
    *("spider_exceptions/", "httperror/", "robotstxt/forbidden"),
)


def page(title, body=""):
    return Answer(f"<html><body><h1>{title}</h1>{body}</body></html>", headers=HTML)


def set_up_shop(origin):
    menu = '<a href="/list/1#top">home</a><a href="/missing">gone</a>'
    menu += f'<a href="http://localhost:{origin.port}/a">x</a>' * 2
    menu += f'<a href="/list/1#{"long" * 30}">y</a><form action="/search"></form>'
    for number in (1, 2, 3):
        products = range(2 * number - 1, 2 * number + 1)
        links = "".join(f'<a class="product" href="/product/{n}">see {n}</a>' for n in products)
        links += f'<a class="next" href="/list/{number + 1}">next</a>' * (number < 3)
        origin.sequence(f"/list/{number}", page(f"List {number}", links + menu))
    for n in range(1, 7):
        body = f'<b class="price">{n}.50</b><i class="tag">a</i><i class="tag">{n}</i>{menu}'
        origin.sequence(f"/product/{n}", page(f"Thé {n}", body))
        for part in (1, 2, 3):
            origin.sequence(f"/product/{n}/reviews/{part}", page("Reviews", f"<p>{n}.{part}</p>"))


def set_up_feeds(origin):
    def sitemap(kind, entry, paths):
        entries = "".join(f"<{entry}><loc>{origin.url(path)}</loc></{entry}>" for path in paths)
        return f'<?xml version="1.0"?><{kind}>{entries}</{kind}>'.encode()

    rules = f"User-agent: *\nDisallow: /private\nSitemap: {origin.url('/index.xml')}\n"
    origin.serve("/robots.txt", rules)
    origin.serve("/index.xml", sitemap("sitemapindex", "sitemap", ["/pages.xml.gz"]))
    pages = sitemap("urlset", "url", ["/product/1", "/product/2", "/list/1"])
    origin.serve("/pages.xml.gz", gzip.compress(pages))
    items = "<item><title>one</title></item><item><title>two</title></item>"
    origin.serve("/feed.xml", f"<rss>{items}</rss>", headers={"Content-Type": "text/xml"})
    origin.serve("/prices.csv", "name,price\nthé,1\ncafé,2\n", headers={"Content-Type": "text/csv"})

    def api(asked):
        number = int(asked.query["page"])
        return {"rows": [{"id": number}], "next": f"/api?page={number + 1}" if number < 3 else None}

    origin.route("/api", api)
    origin.route("/graphql", lambda asked: {"asked": json.loads(asked.body)["query"]})
    origin.route("/search", lambda asked: page(asked.form["q"]))


def set_up_oddities(origin):
    origin.sequence("/old", redirect("/product/1", 301))
    origin.sequence("/refresh", page("", '<meta http-equiv="refresh" content="0;url=/product/2">'))
    for coding, compress in (("gzip", gzip.compress), ("br", brotli.compress)):
        headers = HTML | {"Content-Encoding": coding}
        origin.serve(f"/{coding}", compress(f"<p>{coding} é</p>".encode()), headers=headers)
    origin.serve("/latin", b"caf\xe9", headers={"Content-Type": "text/html; charset=latin-1"})
    origin.serve("/image", b"\x89PNG\x00\x01\xff", headers={"Content-Type": "image/png"})
    origin.sequence("/busy-once", Answer("busy", 503), page("at last"))
    origin.sequence("/captcha-once", page("captcha"), page("let in"))
    origin.route(
        "/choose",
        lambda asked: redirect("/currency", set_cookie=f"currency={asked.query['currency']}"),
    )
    origin.route("/currency", lambda asked: page(asked.cookies.get("currency")))


def set_up_logins(origin, sessions):
    def login(asked):
        if asked.method == "POST":
            sessions[asked.cookies["sid"]] = asked.form["user"]
            return redirect("/account")
        session = f"a1b2c3d4e5f6a7b8{len(sessions):08}"
        sessions[session] = None
        form = '<form method="post"><input name="csrf" value="t"><input type="password"></form>'
        return Answer(form, headers=HTML | {"Set-Cookie": f"sid={session}"})

    origin.route("/login", login)
    origin.route("/account", lambda asked: page(sessions[asked.cookies["sid"]]))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By mode and spider: its items, requests and stats, and the paths that its site was asked."""
    origins = {name: Origin() for name in NAMES}
    sites = json.dumps({name: origin.url("") for name, origin in origins.items()})
    caches, sessions, runs = tmp_path_factory.mktemp("caches"), {}, {}
    for mode in ("plain", "cold", "warm"):
        for origin in origins.values():
            origin.requests.clear()
            set_up_shop(origin), set_up_feeds(origin), set_up_oddities(origin)
            set_up_logins(origin, sessions)
        command = [sys.executable, "crawl_all.py", mode if mode == "plain" else "cached"]
        done = subprocess.run([*command, sites, caches], cwd=PROJECT, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        runs[mode] = json.loads(done.stdout)
        for name, origin in origins.items():
            runs[mode][name]["asked"] = {asked.path for asked in origin.requests}
    yield runs
    for origin in origins.values():
        origin.stop()


def requests_of(run, name):
    if name in RACING:
        return sorted(request["url"].partition("#")[0] for request in run["requests"])
    # A re-run has no bad answers to retry.
    first_tries = [str(each) for each in run["requests"] if "retry_times" not in each["meta"]]
    return sorted(re.sub(r"sid=\w+", "sid", request) for request in first_tries)


def stats_of(run, prefixes):
    return {name: count for name, count in run["stats"].items() if name.startswith(prefixes)}


def test_there_are_enough_spiders(runs):
    assert set(runs["plain"]) == set(NAMES) and len(NAMES) >= 24


@pytest.mark.parametrize("mode", ["cold", "warm"])
@pytest.mark.parametrize("name", NAMES)
def test_it_equals_a_plain_run(runs, name, mode):
    plain, cached = runs["plain"][name], runs[mode][name]
    assert plain["items"]
    assert sorted(cached["items"]) == sorted(plain["items"])
    assert requests_of(cached, name) == requests_of(plain, name)
    assert stats_of(cached, COMPARED_STATS) == stats_of(plain, COMPARED_STATS)


@pytest.mark.parametrize("name", NAMES)
def test_a_warm_run_skips_downloads_and_callbacks(runs, name):
    warm = runs["warm"][name]
    assert warm["asked"] == ASKED_AGAIN.get(name, set())
    outcomes = {stat.rpartition("/")[2] for stat in stats_of(warm, "fetchonce/objects/")}
    assert outcomes and outcomes - {"replayed"} == LIVE.get(name, set())
