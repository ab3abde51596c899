"""Which pages a crawl visits, and what it says of them."""

import asyncio
import gzip
import itertools
import random
import threading
import time

import pytest
from support.origin import HANG_UP, Answer, redirect
from support.websites import html, outcomes, page, word

import fetchonce
from fetchonce import words
from fetchonce.client.senders import AsyncCurlSender
from fetchonce.words.crawling.limits import MACHINE


def test_every_url_has_an_outcome(new_site, crawl_one):
    links = "/a#top /a?utm_source=x&PHPSESSID=1 /copy /old /gone /data /file.pdf /private/x /hang"
    site = new_site(
        {
            "/robots.txt": Answer("User-agent: *\nDisallow: /private"),
            "/": page("bread bread", *links.split(), "mailto:a@b.test", "javascript:void(0)"),
            "/a": page("bread cake"),
            "/copy": page("bread cake"),
            "/old": redirect("/new/"),
            "/new/": page("pie"),
            "/data": Answer({"not": "words"}),
            "/hang": lambda asked: HANG_UP,
        }
    )
    result = crawl_one(site)
    assert result.words == {"bread": 3, "cake": 1, "pie": 1}
    assert (result.outcome, result.cause) == ("done", "2 pages failed")
    assert outcomes(result) == {
        "/": "read",
        "/a": "read",
        "/copy": "duplicate",
        "/old": "redirected",
        "/new/": "read",
        "/gone": "failed",
        "/data": "not HTML",
        "/file.pdf": "skipped",
        "/hang": "failed",
        "/private/x": "blocked by robots.txt",
    }
    assert site.origin.count("/a") == 1


def test_a_second_run_and_other_filters_come_from_the_cache(new_site, crawl_one, clock):
    cookie = {"Content-Type": "text/html", "Set-Cookie": "visitor=8f3a9c0d1e2b4f56a7c8"}
    site = new_site({"/": Answer(page("home", "/a", "/b"), headers=cookie)})
    site.add({"/a": page("apple"), "/b": page("berry")})
    first, asked = crawl_one(site), site.origin.count()
    clock.advance(6 * 86400)
    assert crawl_one(site) == crawl_one(site, offline=True) == first
    assert set(crawl_one(site, exclude="/b").words) == {"home", "apple"}
    assert fetchonce.fetch(site.url("/a"), ttl="7d").from_cache
    assert site.origin.count() == asked
    clock.advance(2 * 86400)
    crawl_one(site)
    assert site.origin.count() == 2 * asked


def test_it_stays_on_the_site(new_site, crawl_one):
    site, other = new_site(host="ab.localhost"), new_site({"/": page("other")}, "ab.localhost")
    hosts = {"/sub": "sub.ab.localhost", "/www": "www.ab.localhost", "/cab": "cab.localhost"}
    site.add({path: page(f"page{path[1:]}") for path in hosts})
    links = [site.url(path, host) for path, host in hosts.items()]
    site.add({"/": page("home", *links, other.home, "/out"), "/out": redirect(other.home)})
    result = crawl_one(site)
    assert set(result.words) == {"home", "pagesub", "pagewww"}
    assert other.origin.count() == 0
    assert result.pages[-1].cause == f"to {other.home}, which is off the site"


@pytest.mark.parametrize(
    "forward",
    [
        redirect,
        lambda url: page("moved", head=f'<meta http-equiv="refresh" content="0; URL={url}">'),
        lambda url: f'<frameset><frame src="{url}"></frameset>',
    ],
)
def test_the_first_redirect_sets_the_site(forward, new_site, crawl_one):
    new = new_site({"/": page("home", "/a"), "/a": page("apple")}, "new.localhost")
    result = crawl_one(new_site({"/": forward(new.home)}))
    assert (result.url, set(result.words)) == (new.home, {"home", "apple"})


def test_frames_and_meta_refresh_need_no_click(new_site, crawl_one):
    site = new_site({"/": page(head='<meta http-equiv="refresh" content="3;url=set">')})
    site.add({"/set": '<frameset><frame src="menu"><frame src="main"></frameset>'})
    site.add({"/menu": page("menu", "/a"), "/main": page("main"), "/a": page("apple")})
    assert set(crawl_one(site, max_depth=0).words) == {"menu", "main"}
    assert set(crawl_one(site).words) == {"menu", "main", "apple"}


def test_a_site_that_insists_on_a_cookie(new_site, crawl_one):
    def gate(markup):
        return lambda asked: html(markup) if asked.cookies else redirect(f"/in?to={asked.path}")

    site = new_site({"/": gate(page("home", "/a")), "/a": gate(page("apple"))})
    site.add({"/in": lambda asked: redirect(asked.query["to"], set_cookie="ok=1; Path=/")})
    assert set(crawl_one(site).words) == set(crawl_one(site).words) == {"home", "apple"}


def test_a_name_that_is_not_found_is_tried_with_www(new_site, crawl_one, monkeypatch):
    async def only_www(sender, step, real=AsyncCurlSender.send):
        if step.request.url.host.startswith("www.found."):
            return await real(sender, step)
        error = fetchonce.NetworkError(f"Could not resolve host: {step.request.url.hostname}")
        error.unresolved = True
        raise error

    monkeypatch.setattr(AsyncCurlSender, "send", only_www)
    site = new_site({"/": page("home")}, "www.found.localhost")
    for typed in ("found", "ww.found", "www.www.found"):
        assert crawl_one(site.url("/", f"{typed}.localhost")).url == site.home
    lost = crawl_one(site.url("/", "lost.localhost"))
    assert (lost.outcome, lost.cause) == ("unreachable", "Could not resolve host: lost.localhost")


def test_sitemaps(new_site, crawl_one):
    site, other = (
        new_site({"/": page("home"), "/a": page("apple"), "/b": page("berry")}),
        new_site(),
    )

    def listing(kind, *urls):
        return f"<{kind}>{''.join(f'<url><loc> {url} </loc></url>' for url in urls)}</{kind}>"

    pages = listing("urlset", site.url("/a?x=1&amp;y=2"), site.url("/no.pdf"), other.home)
    site.add(
        {
            "/robots.txt": Answer(f"Sitemap: {site.url('/moved.xml')}"),
            "/moved.xml": redirect("/index.xml"),
            "/index.xml": Answer(listing("sitemapindex", "/1.xml.gz", "/2.txt", "/index.xml")),
            "/1.xml.gz": Answer(gzip.compress(pages.encode())),
            "/2.txt": Answer(site.url("/b") + "\n"),
        }
    )
    result = crawl_one(site)
    assert outcomes(result) == {
        "/": "read",
        "/a?x=1&y=2": "read",
        "/no.pdf": "skipped",
        "/b": "read",
    }
    plain = new_site({"/": page("home"), "/a": page("apple")})
    plain.add({"/sitemap.xml": Answer(listing("urlset", plain.url("/a")))})
    assert "apple" in crawl_one(plain).words
    assert other.origin.count() == 0


def test_a_sitemap_with_namespace_prefixes(new_site, crawl_one):
    site = new_site({"/": page("home"), "/a": page("apple")})
    index = "<s:sitemapindex><s:sitemap><s:loc>/1.xml</s:loc></s:sitemap></s:sitemapindex>"
    listed = "<s:urlset><s:url><s:loc>/a</s:loc><image:loc>/photo</image:loc></s:url></s:urlset>"
    site.add({"/sitemap.xml": Answer(index), "/1.xml": Answer(listed)})
    assert outcomes(crawl_one(site)) == {"/": "read", "/a": "read"}


def test_robots_txt_with_a_byte_order_mark(new_site, crawl_one):
    site = new_site({"/": page("home", "/private/a", "/via"), "/via": redirect("/private/b")})
    site.add({"/robots.txt": Answer("\ufeffUser-agent: *\r\nDisallow: /private\r\n")})
    assert crawl_one(site).outcome == "done"
    assert site.visited == ["/", "/via"]


def test_robots_txt_goes_by_the_user_agent(new_site, crawl_one):
    site = new_site(
        {"/": page("home"), "/robots.txt": Answer("User-agent: fetchonce\nDisallow: /")}
    )
    assert crawl_one(site).outcome == "blocked by robots.txt"
    assert site.visited == []
    assert crawl_one(site, user_agent="ourbot/1.0").outcome == "done"
    assert site.origin.requests[-1].headers["User-Agent"] == "ourbot/1.0"


def test_crawl_delay(new_site, crawl_one):
    site = new_site({"/": page("home", "/a", "/b"), "/a": page("apple"), "/b": page("berry")})
    site.add({"/robots.txt": Answer("User-agent: *\nCrawl-delay: 86400")})
    result = crawl_one(site)
    assert (result.outcome, site.visited) == ("cut short", ["/"])
    assert "Crawl-delay" in result.cause
    site.add({"/robots.txt": Answer("User-agent: *\nCrawl-delay: 0.05")})
    assert len(crawl_one(site.url("/", "quick.localhost")).words) == 3


def test_dead_sites_are_results_in_the_order_given(new_site, dead_url):
    def drip(asked):
        return html(time.sleep(0.05) or b" " for _ in itertools.count())

    dead = {
        dead_url: "onnect",
        new_site({"/": html("oops", 500)}).home: "status 500",
        new_site({"/robots.txt": Answer("", 503), "/": page("home")}).home: "robots.txt",
        new_site({"/": redirect("/")}).home: "redirects do not end",
        new_site({"/": redirect("file:///etc/hostname")}).home: "only http",
        new_site({"/": Answer({"a": 1})}).home: "not HTML",
        new_site({"/": drip}).home: "no whole answer",
        new_site({"/": lambda asked: html(itertools.repeat(b"x " * 50_000))}).home: "--max-body",
    }
    results = list(words.crawl(dead, render="never", retries=0, timeout=3, max_body="1MiB"))
    assert [result.website for result in results] == list(dead)
    for result in results:
        assert result.outcome == "unreachable"
        assert dead[result.website] in result.cause


def test_the_site_timeout_keeps_the_words_so_far(new_site, crawl_one):
    release = threading.Event()
    site = new_site({"/": page("home", "/stuck", "/a"), "/a": page("apple")})
    crawl_one(site, exclude="stuck")
    site.add({"/stuck": lambda asked: release.wait(60) and HANG_UP})
    result = crawl_one(site, site_timeout=2)
    release.set()
    assert (result.outcome, result.cause) == ("cut short", "it reached --site-timeout 2 s")
    assert outcomes(result) == {"/": "read", "/stuck": "not visited", "/a": "read"}
    assert set(result.words) == {"home", "apple"}


def test_waiting_behind_other_sites_does_not_use_up_a_sites_time(new_site, monkeypatch):
    monkeypatch.setattr(MACHINE, "requests", asyncio.Semaphore(1))
    site = new_site({"/": lambda asked: time.sleep(0.1) or html(page("home"))})
    homes = [site.url("/", f"site{n}.localhost") for n in range(30)]
    assert {site.outcome for site in words.crawl(homes, site_timeout=2)} == {"done"}


def test_a_link_with_a_user_name_does_not_hide_the_page(new_site, crawl_one):
    site = new_site({"/a": page("apple")})
    site.add({"/": page("home", site.url("/a", "me:secret@site.localhost"), "/a")})
    result = crawl_one(site)
    assert [page.outcome for page in result.pages] == ["read", "skipped", "read"]
    assert "secret" not in repr(result.pages)


def test_max_pages_picks_the_same_pages_whatever_the_timing(new_site, crawl_one):
    in_flight, most = set(), []

    def numbered(asked):
        in_flight.add(asked.target)
        most.append(len(in_flight))
        time.sleep(random.random() / 50)
        in_flight.discard(asked.target)
        number = int(asked.path[1:] or 0)
        links = random.Random(number).sample(range(1, 500), 8)
        return html(page(word(number), *(f"/{link}" for link in links)))

    site = new_site({"/robots.txt": Answer(""), "/sitemap.xml": Answer("")})
    site.origin.fallback = numbered
    result = crawl_one(site, max_pages=70)
    assert (result.outcome, result.cause) == ("cut short", "it reached --max-pages 70")
    assert len(result.words) == len(site.visited) == 70
    assert crawl_one(site, max_pages=70, refresh=True) == crawl_one(site, max_pages=70) == result
    assert 1 < max(most) <= 6


def test_limits_that_are_not_passed_cut_nothing_short(new_site, crawl_one):
    site = new_site({f"/{n}": page(word(n), f"/{min(n + 1, 3)}", "/0") for n in range(4)})
    assert crawl_one(site.url("/0"), max_pages=4, max_depth=3).outcome == "done"
    assert crawl_one(site.url("/0"), max_pages=0).outcome == "done"
    shallow = crawl_one(site.url("/0"), max_depth=1)
    assert outcomes(shallow) == {"/0": "read", "/1": "read", "/2": "not visited"}
    assert (shallow.outcome, shallow.cause) == ("cut short", "it reached --max-depth 1")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "/docs/*"}, ["/docs/a", "/docs/b.html"]),
        ({"include": ["*.html", "?id="]}, ["/docs/b.html", "/shop?id=1"]),
        ({"exclude": r"^/docs/\w$"}, ["/docs/b.html", "/shop?id=1"]),
        ({"include": "docs", "exclude": "b.html"}, ["/docs/a"]),
    ],
)
def test_include_and_exclude(options, expected, new_site, crawl_one):
    site = new_site({"/": page("home", "/docs/a", "/docs/b.html", "/shop?id=1")})
    crawl_one(site, **options)
    assert sorted(site.visited) == ["/", *expected]


def test_the_company_preset(new_site, crawl_one):
    site = new_site()
    kept = ["/de/brot", "/ofen/", "/seite.php?id=1&farbe=rot", "/seite.php?id=2", "/newsroom"]
    same = ["/index.php", "/ofen", "/seite.php?farbe=blau&id=1"]
    skipped = [
        "/en/",
        "/fr-FR/a",
        "/rus",
        "/Impressum.html",
        "/a/NEWS/b",
        "/2019/a",
        "/a/07",
        "/a.cgi",
    ]
    skipped += [site.url("/a", "shop.site.localhost"), site.url("/b", "user@site.localhost")]
    site.add({"/": '<html lang="de">' + page("Start", *kept, *same, *skipped)})
    for options in ({"lang": "de"}, {"refresh": True}):
        site.origin.requests.clear()
        crawl_one(site, preset="company", **options)
        assert sorted(site.visited) == sorted(["/", *kept])
    assert outcomes(crawl_one(site))["/Impressum.html"] == "failed"


def growing_path(asked):
    return page(word(len(asked.path)), "more/")


def copied_tree(asked):
    return page("same", "a/", "b/", "c/")


def calendar(asked):
    year, month = map(int, asked.query.get("at", "2020-1").split("-"))
    later = f"{year + month // 12}-{month % 12 + 1}"
    return page(f"no events in {year}-{month}", f"/agenda?at={later}")


def session_ids(asked):
    return page("same", f"/more/?visit={random.getrandbits(64):016x}a1")


def counted_visits(asked):
    return page("same", f"/more/?n={int(asked.query.get('n', 0)) + 1}")


@pytest.mark.parametrize("trap", [growing_path, copied_tree, calendar, session_ids, counted_visits])
def test_traps_are_escaped(trap, new_site, crawl_one):
    site = new_site({f"/p{n}": page(f"real{word(n)}", f"/p{n + 1}", "more/") for n in range(30)})
    site.add({"/p30": page("end"), "/robots.txt": Answer(""), "/sitemap.xml": Answer("")})
    site.origin.fallback = lambda asked: html(trap(asked))
    result = crawl_one(site.url("/p0"), max_pages=0)
    assert result.outcome == "cut short"
    assert "trap" in result.cause
    assert {f"real{word(n)}" for n in range(30)} <= set(result.words)
    assert len(site.visited) < 100


def test_an_endless_list_does_not_crowd_out_other_pages(new_site, crawl_one):
    def items(asked):
        number = int(asked.query["n"])
        return html(page(word(number), *(f"/item?n={number * 10 + n}" for n in range(10))))

    names = [word(n) for n in range(9)]
    site = new_site({f"/{a}": page(f"real{a}", f"/{b}") for a, b in itertools.pairwise(names)})
    site.add({"/": page("home", "/item?n=1", f"/{names[0]}"), "/item": items})
    assert {f"real{name}" for name in names[:-1]} <= set(crawl_one(site, max_pages=60).words)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_page": 1}, "did you mean 'max_pages'"),
        ({"max_pages": -1}, "max_pages cannot be -1"),
        ({"lang": "english"}, "language codes"),
        ({"include": "("}, "regular expression"),
        ({"render": "maybe"}, "auto or always or never"),
        ({"stop_words": "absent.txt"}, "stop_words cannot be"),
        ({"ttl": "soon"}, "ttl cannot be"),
        ({"cluster": "redis://localhost", "proxy": "http://a:secret@localhost"}, "--env"),
        ({"cluster": "redis://localhost", "reject": len}, "reject cannot go to a cluster"),
    ],
)
def test_a_bad_option_fails_at_once(options, message):
    with pytest.raises(fetchonce.UsageError, match=message):
        words.crawl(["site.localhost"], **options)
