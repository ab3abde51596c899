"""The response cache, under real crawls."""

import gzip
import ssl
import subprocess
import sys

import pytest
import scrapy
import trustme
from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.http import HtmlResponse, JsonRequest
from support.origin import HANG_UP, Answer, redirect

import fetchonce

PACKAGE = "fetchonce.integrations.scrapy"


def test_a_second_crawl_sends_nothing(origin, crawl):
    url = origin.serve("/a", "é", headers=[("Content-Type", "text/html"), ("X", "1"), ("X", "ü")])
    cold, warm = crawl(url + "#part"), crawl(url + "#part")
    assert (cold.cache, warm.cache, origin.count()) == ({"miss": 1}, {"hit": 1}, 1)
    (live,), (stored,) = cold.responses, warm.responses
    assert "cached" in stored.flags and "cached" not in live.flags
    assert (type(stored), stored.url, stored.text) == (HtmlResponse, url, "é")
    assert stored.headers == live.headers and stored.headers.getlist("x") == [b"1", b"\xfc"]


def test_hits_are_shared_with_fetch_both_ways(origin, crawl):
    first, second = origin.serve("/first", "1"), origin.serve("/second", "2")
    fetchonce.fetch(first)
    origin.serve("/index", f"{first} {second}")

    class Follows(scrapy.Spider):
        name = "follows"

        def parse(self, response):
            return response.follow_all(response.body.decode().split(), lambda response: None)

    assert crawl(origin.url("/index"), spider=Follows).cache == {"hit": 1, "miss": 2}
    assert fetchonce.fetch(second).from_cache and origin.count() == 3


def test_a_page_from_an_unverified_server_never_serves_one_who_verifies(
    new_origin, crawl, tmp_path
):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(bundle := tmp_path / "authority.pem")
    origin = new_origin(context)
    first, second = origin.serve("/first", "1"), origin.serve("/second", "2")
    fetchonce.fetch(first, verify=bundle)
    assert crawl(first, second).cache == {"hit": 1, "miss": 1}
    assert not fetchonce.fetch(second, verify=bundle).from_cache


def test_the_two_middleware_names_stand_for_the_addon(origin, crawl):
    named = {
        "SPIDER_MIDDLEWARES": {f"{PACKAGE}.ScrapyObjectSpiderMiddleware": 543},
        "DOWNLOADER_MIDDLEWARES": {f"{PACKAGE}.ScrapyObjectDownloaderMiddleware": 901},
        "cache_object_enabled": True,
    }
    url = origin.serve("/a", "a")
    assert crawl(url, ADDONS={}, **named).objects == {"parsed": 1}
    both = crawl(url, **named)
    assert (both.cache, both.objects) == ({"hit": 1}, {"replayed": 1})


def test_hits_skip_the_delay_and_the_throttle(origin, crawl):
    urls = [origin.serve(f"/{number}", "x") for number in range(5)]
    crawl(*urls)
    slow = {"DOWNLOAD_DELAY": 3600, "AUTOTHROTTLE_ENABLED": True, "CLOSESPIDER_TIMEOUT": 100}
    assert len(crawl(*urls, **slow).items) == 5


def test_a_new_user_agent_is_a_new_request(origin, texts):
    url = origin.route("/a", lambda asked: asked.headers["User-Agent"][:6])
    assert texts(url) + texts(url, USER_AGENT="Mine") == ["Scrapy", "Mine"]
    assert texts(url, USER_AGENT="Other", FETCHONCE_IGNORE="User-Agent") == ["Scrapy"]


def test_an_expired_page_is_revalidated(origin, crawl):
    url = origin.serve("/a", "same", etag='"1"')
    crawl(url)
    again = crawl(url, FETCHONCE_TTL=0)
    assert (origin.statuses, again.items) == ([200, 304], [{"text": "same"}])
    assert again.cache == {"revalidated": 1}
    assert "If-None-Match" not in again.responses[0].request.headers


def test_a_validator_does_not_follow_a_redirect(origin, texts):
    url = origin.sequence("/a", Answer("old", headers={"ETag": '"1"'}), redirect("/b"))
    origin.serve("/b", "new", etag='"1"')
    assert texts(url) + texts(url, FETCHONCE_TTL=0) == ["old", "new"]


def test_meta_overrides_the_settings(origin, texts):
    url = origin.sequence("/a", "1", "2", "3")
    texts(url)
    assert texts(Request(url, meta={"fetchonce": {"ttl": "1d"}}), FETCHONCE_TTL=0) == ["1"]
    assert texts(Request(url, meta={"fetchonce": {"refresh": True}})) == ["2"]


@pytest.mark.parametrize(
    "settings, named",
    [
        ({"FETCHONCE_TLL": 1}, "'tll'; did you mean 'ttl'"),
        ({"FETCHONCE_TTL": "soon"}, "FETCHONCE_ settings: ttl cannot be 'soon'"),
        ({"FETCHONCE_PROXY": "x"}, "proxy is not an option here"),
        ({"MOKESKIN_TTL": -1}, "MOKESKIN_TTL cannot be -1"),
        ({"MOKESKIN_HOST": "ftp://127.0.0.1"}, "MOKESKIN_HOST"),
    ],
)
def test_a_bad_setting_stops_the_crawl_by_name(origin, crawl, settings, named):
    with pytest.raises(fetchonce.UsageError, match=named):
        crawl(origin.url(), **settings)
    assert origin.count() == 0


@pytest.mark.parametrize("given", [{"tll": 1}, {"ttl": "soon"}, "1h"])
def test_bad_options_in_meta_fail_their_request(origin, texts, given):
    assert texts(Request(origin.url(), meta={"fetchonce": given})) == ["UsageError"]


def test_an_error_is_retried_at_the_server_and_never_replayed(origin, texts):
    url = origin.sequence("/a", Answer("busy", 503), "fine")
    assert texts(url) == texts(url) == ["fine"]
    assert origin.statuses == [503, 200]


RETRIES = {
    "get_retry_request": lambda spider, response: get_retry_request(
        response.request, spider=spider
    ),
    "a copy": lambda _, response: response.request.replace(dont_filter=True),
    "itself": lambda _, response: (
        setattr(response.request, "dont_filter", True) or response.request
    ),
    "a new request": lambda spider, response: Request(response.url, spider.parse, dont_filter=True),
    "from before the redirect": lambda _, response: response.follow("/old", dont_filter=True),
}


@pytest.mark.parametrize("caches_objects", [False, True])
@pytest.mark.parametrize("way", RETRIES)
def test_a_retry_never_gets_its_own_bad_answer(origin, texts, way, caches_objects):
    class Insists(scrapy.Spider):
        name = "insists"
        cache_object_enabled = caches_objects

        def parse(self, response):
            is_bad = response.body == b"captcha"
            return RETRIES[way](self, response) if is_bad else {"text": response.body.decode()}

    url = origin.sequence("/old", redirect("/page", 301))
    origin.sequence("/page", "captcha", "captcha", "fine")
    limit = {"spider": Insists, "CLOSESPIDER_PAGECOUNT": 20}
    assert texts(url, **limit) == texts(url, **limit) == ["fine"]
    assert origin.count("/page") == 3


def test_a_retry_by_a_downloader_middleware_reaches_the_server(origin, texts):
    class Again:
        def process_response(self, request, response):
            return request.copy() if response.body == b"captcha" else response

    url = origin.sequence("/a", "captcha", "fine")
    assert texts(url, DOWNLOADER_MIDDLEWARES={Again: 540}) == ["fine"]


def test_a_page_that_sets_a_cookie_and_redirects_to_itself(origin, texts):
    def gate(asked):
        return "in" if asked.cookies else redirect("/gate", set_cookie="seen=yes")

    url = origin.route("/gate", gate)
    assert texts(url) == texts(url) == ["in"]


def test_a_login_works_on_every_run_and_hides_what_was_seen_before(origin, crawl):
    accounts = {}

    def me(asked):
        if "sid" not in asked.cookies:
            return Answer(
                "nobody", headers={"Set-Cookie": f"sid=9f8e7d6c5b4a39{origin.count():04}"}
            )
        return accounts.get(asked.cookies["sid"], "nobody")

    origin.route("/login", lambda asked: accounts.setdefault(asked.cookies["sid"], "ada"))

    class LogsIn(scrapy.Spider):
        name = "logs-in"

        async def parse(self, response):
            meta = {"dont_cache": True}
            await scrapy.FormRequest(origin.url("/login"), formdata={"password": "x"}, meta=meta)
            yield {"before": response.body, "after": (await Request(response.url)).body}

    url = origin.route("/me", me)
    for _ in range(2):
        assert crawl(url, spider=LogsIn).items == [{"before": b"nobody", "after": b"ada"}]


def test_posts_are_writes_unless_asked_and_then_differ_by_payload(origin, texts):
    url = origin.route("/graphql", lambda asked: asked.body)
    posts = [JsonRequest(url, data={"query": name}) for name in "abc"]
    answers = [f'{{"query": "{name}"}}' for name in "abc"]
    assert texts(*posts) == texts(*posts) == answers and origin.count() == 6
    for _ in range(2):
        assert texts(*posts, FETCHONCE_CACHE_POST=True) == answers and origin.count() == 9


class Browser(BaseDownloadHandler):
    """Hands over a live page in the meta, as scrapy-playwright does."""

    async def download_request(self, request):
        request.meta["page"] = object()
        return HtmlResponse(request.url, body=b"rendered")


@pytest.mark.parametrize("meta", [{"playwright": True, "playwright_include_page": True}, {}])
def test_a_live_browser_page_arrives_on_every_run(origin, crawl, meta):
    class UsesPage(scrapy.Spider):
        name = "uses-page"
        cache_object_enabled = True

        def parse(self, response):
            yield {"has page": "page" in response.meta, "text": response.text}

    url = origin.serve("/a", "raw")
    if meta:
        fetchonce.fetch(url)
    for _ in range(2):
        run = crawl(Request(url, meta=meta), spider=UsesPage, DOWNLOAD_HANDLERS={"http": Browser})
        assert run.items == [{"has page": True, "text": "rendered"}]
    assert fetchonce.fetch(url).text == "raw"


@pytest.mark.parametrize("meta", [{"dont_cache": True}, {"cache_object_enabled": False}])
def test_meta_can_bypass_the_cache(origin, texts, meta):
    url = origin.sequence("/a", "1", "2", "3")
    assert texts(url) + texts(Request(url, meta=meta)) + texts(url) == ["1", "2", "1"]


def test_a_cut_off_body_is_not_stored(origin, texts):
    url = origin.sequence("/a", Answer("stump", headers={"Content-Length": 99}), "whole")
    assert texts(url, DOWNLOAD_FAIL_ON_DATALOSS=False) + texts(url) == ["stump", "whole"]


def test_size_limits_hold_for_compressed_and_stored_bodies(origin, texts):
    url = origin.serve("/a", gzip.compress(b"x" * 5000), headers={"Content-Encoding": "gzip"})
    assert texts(url, DOWNLOAD_MAXSIZE=1000) == ["IgnoreRequest"]
    assert texts(url, FETCHONCE_MAX_BODY=1000) == texts(url) == texts(url) == ["x" * 5000]
    assert origin.count() == 3
    assert texts(url, DOWNLOAD_MAXSIZE=1000) == ["IgnoreRequest"]


def test_offline_sends_nothing(origin, crawl, tmp_path):
    known, unknown = origin.serve("/known", "here"), origin.url("/unknown")
    (file := tmp_path / "page.txt").write_text("a file")
    crawl(known)
    refused = [unknown, Request(known, method="POST"), Request(known, meta={"playwright": True})]
    run = crawl(known, file.as_uri(), *refused, FETCHONCE_OFFLINE=True, FETCHONCE_TTL=0)
    assert sorted(item["text"] for item in run.items) == [
        *["NotCachedRequest"] * 3,
        *("a file", "here"),
    ]
    assert (origin.count(), run.cache) == (1, {"stale": 1, "not_cached": 3})


@pytest.mark.parametrize("failure", [HANG_UP, Answer("down", 500)])
def test_a_stale_page_stands_in_for_a_failure(origin, texts, failure):
    url = origin.sequence("/a", "good", failure)
    assert texts(url) == texts(url, FETCHONCE_TTL=0, FETCHONCE_STALE_IF_ERROR=True) == ["good"]
    assert texts(url, FETCHONCE_TTL=0) in (["DownloadFailedError"], ["HttpError"])


def test_a_stale_page_is_refreshed_before_the_crawl_ends(origin, texts):
    url = origin.sequence("/a", "old", "new")
    texts(url)
    assert texts(url, FETCHONCE_TTL=0, FETCHONCE_STALE_WHILE_REVALIDATE=True) == ["old"]
    assert (texts(url), origin.count()) == (["new"], 2)


def test_fetchonce_can_do_the_retrying(origin, texts):
    url = origin.sequence("/a", Answer("busy", 503), "fine")
    assert texts(url, RETRY_ENABLED=False, FETCHONCE_RETRIES=1) == texts(url) == ["fine"]
    assert origin.count() == 2


def test_a_rejected_page_is_not_stored(origin, texts):
    url = origin.sequence("/a", "captcha", "fine")
    assert texts(url, FETCHONCE_REJECT="captcha") + texts(url) == ["captcha", "fine"]


def test_requests_for_one_page_share_one_download(origin, texts):
    assert texts(*[origin.serve("/a", "a")] * 6) == ["a"] * 6
    assert origin.count() == 1


def test_a_later_middleware_may_swap_the_request(origin, texts):
    class Swaps:
        def process_request(self, request):
            return None if request.meta.get("swapped") else request.replace(meta={"swapped": True})

    url = origin.serve("/a", "a")
    settings = {"DOWNLOADER_MIDDLEWARES": {Swaps: 950}, "CLOSESPIDER_TIMEOUT": 30}
    assert texts(url, **settings) == texts(url, **settings) == ["a"]
    assert origin.count() == 1


def test_a_cache_that_cannot_be_opened_does_not_stop_the_crawl(origin, texts, cache, caplog):
    cache.write_text("a file, and no folder")
    assert texts(origin.serve("/a", "a"), cache_object_enabled=True) == ["a"]
    assert caplog.text.count("going on without it") == 1


def test_without_scrapy_the_error_names_the_extra():
    code = f"import sys; sys.modules['scrapy'] = None; import {PACKAGE}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "fetchonce[scrapy]"' in done.stderr


def test_render_stores_the_page_as_a_browser_shows_it(origin, texts):
    page = "<p id=a></p><script>a.textContent = 6 * 7</script>"
    url = origin.serve("/a", page, headers={"Content-Type": "text/html"})
    rendered = Request(url, meta={"fetchonce": {"render": True}})
    assert ">42<" in texts(rendered)[0] and ">42<" in texts(rendered)[0]
    assert origin.count("/a") == 1 and texts(url) == [page]


def test_a_host_that_asks_for_a_long_pause_gets_no_more_requests(origin, texts):
    known, busy = origin.serve("/known", "a"), origin.serve("/busy", "", 429, {"Retry-After": 900})
    texts(known)
    assert texts(busy) == ["Throttled"]
    assert (texts(known, busy), origin.count()) == (["Throttled", "a"], 2)
