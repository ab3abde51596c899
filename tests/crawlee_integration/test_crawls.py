"""Whole crawls, by each crawler and around each client."""

import json
import time
from datetime import timedelta

import pytest
from crawlee import ConcurrencySettings, Request
from crawlee.crawlers import BeautifulSoupCrawler, FileDownloadCrawler, HttpCrawler, ParselCrawler
from crawlee.errors import SessionError
from crawlee.http_clients import CurlImpersonateHttpClient, HttpxHttpClient, ImpitHttpClient
from crawlee.request_loaders import ThrottlingRequestManager
from crawlee.storage_clients import FileSystemStorageClient
from crawlee.storages import RequestQueue
from support.origin import Answer, redirect
from support.processes import python
from support.redis_server import new_redis, redis_server  # noqa: F401

import fetchonce
from fetchonce.integrations.crawlee import CacheableCrawlee, make_cacheable

HTML = {"Content-Type": "text/html"}


@pytest.mark.parametrize(
    ("kind", "client"),
    [
        (HttpCrawler, CurlImpersonateHttpClient),
        (BeautifulSoupCrawler, HttpxHttpClient),
        (ParselCrawler, ImpitHttpClient),
    ],
)
def test_a_second_crawl_runs_every_handler_and_sends_nothing(crawl, origin, kind, client):
    start = origin.serve("/", '<a href="/old"></a><a href="/gone"></a>', headers=HTML)
    origin.route("/old", lambda asked: redirect("/new/", 301))
    origin.serve("/new/", '<a href="leaf"></a>', headers=HTML)
    origin.serve("/new/leaf", "leaf", headers=HTML)
    api = origin.serve("/api", {"answer": 42})
    urls = [start, *map(origin.url, ["/old", "/gone", "/new/leaf"])]
    answers = []

    async def handler(context):
        answers.append(json.loads(await (await context.send_request(api)).read()))
        if kind is not HttpCrawler:
            await context.enqueue_links()

    def run():
        seeds = urls if kind is HttpCrawler else start
        return crawl(seeds, CacheableCrawlee(client()), kind=kind, handler=handler)

    cold, warm = run(), run()
    assert sorted(origin.targets) == ["/", "/api", "/gone", "/new/", "/new/leaf", "/old"]
    assert warm == cold
    assert len(warm) == 3
    assert answers == [{"answer": 42}] * 6
    assert warm.loaded[origin.url("/old")] == origin.url("/new/")
    assert list(warm.failures) == [origin.url("/gone")]
    assert {response.from_cache for response in cold.responses.values()} == {False}
    assert {response.from_cache for response in warm.responses.values()} == {True}
    assert warm.crawler.statistics.state.requests_with_status_code == {"200": 3, "404": 1}


def test_install_wraps_each_crawlers_own_client(crawl, origin):
    url = origin.route("/", lambda asked: Answer(asked.headers["X-Team"], 200, {"Vary": "X-Team"}))
    cache = CacheableCrawlee()
    for team in ["red", "blue", "red"]:
        client = ImpitHttpClient(headers={"X-Team": team})
        assert crawl(url, client, prepare=cache.install) == {url: team}
    assert origin.count() == 2


def test_a_retry_reaches_the_server_and_the_next_run_replays_the_success(crawl, origin):
    url = origin.sequence("/", Answer("busy", 503, {"Cache-Control": "max-age=600"}), "fine")
    assert crawl(url) == crawl(url) == {url: "fine"}
    assert origin.statuses == [503, 200]


@pytest.mark.parametrize("error", [ValueError, SessionError])
def test_a_block_page_does_not_come_back(crawl, origin, error):
    page = origin.sequence("/page", "captcha", "content")
    api = origin.sequence("/api", "captcha", "data")
    other = origin.serve("/other", "other")

    async def handler(context):
        is_page = context.request.url == page
        response = context.http_response if is_page else await context.send_request(api)
        if await response.read() == b"captcha":
            raise error("blocked")

    for _ in range(2):
        assert crawl([page, other], handler=handler) == {page: "content", other: "other"}
    assert [origin.count("/page"), origin.count("/api")] == [2, 2]


def test_a_page_whose_request_fails_for_good_is_forgotten(crawl, origin):
    always = origin.serve("/always", "captcha")
    once = origin.sequence("/once", "captcha", Answer("down", 500))

    async def handler(context):
        raise ValueError("blocked")

    assert len(crawl([always, once], handler=handler, max_request_retries=1).failures) == 2
    for url in (always, once):
        with pytest.raises(fetchonce.NotCached):
            fetchonce.fetch(url, offline=True)


def test_offline_a_failing_handler_costs_no_page_and_a_miss_is_not_retried(crawl, origin):
    stored, unknown = origin.serve("/", "page"), origin.url("/unknown")
    fetchonce.fetch(stored)

    async def handler(context):
        raise ValueError("a slip in the handler")

    seen = crawl([stored, unknown], CacheableCrawlee(offline=True), handler=handler)
    assert isinstance(seen.failures[unknown], fetchonce.NotCached)
    assert seen.crawler.statistics.calculate().retry_histogram == [1, 0, 0, 1]
    assert fetchonce.fetch(stored).from_cache
    assert origin.count() == 1


@pytest.mark.parametrize(("cache_post", "sent"), [(True, 3), (False, 6)])
def test_posts_with_different_payloads_get_their_own_answers(crawl, origin, cache_post, sent):
    url = origin.route("/graphql", lambda asked: asked.body)
    payloads = [b'{"q":1}', b'{"q":2}', b'{"q":3}']
    for _ in range(2):
        answers = {}

        async def handler(context, answers=answers):
            answers[context.request.payload] = await context.http_response.read()

        requests = [
            Request.from_url(url, method="POST", payload=payload, use_extended_unique_key=True)
            for payload in payloads
        ]
        crawl(requests, CacheableCrawlee(cache_post=cache_post), handler=handler)
        assert answers == {payload: payload for payload in payloads}
    assert origin.count() == sent


def test_a_requests_options_survive_the_queue_on_disk(crawl, origin):
    origin.fallback = lambda asked: "page"

    async def handler(context):
        if context.request.url == origin.url("/"):
            live = Request.from_url(origin.url("/live"), label="live")
            options = {"cache_control": "no-store", "stale_if_error": timedelta(hours=1)}
            await context.add_requests([make_cacheable(live, **options)])

    for _ in range(2):
        crawl(origin.url("/"), handler=handler, storage_client=FileSystemStorageClient())
    assert origin.targets == ["/", "/live", "/live"]


def test_a_named_store_survives_the_purge_at_the_start(origin, cache, storage_folder):
    origin.fallback = lambda asked: asked.path
    program = """
        import asyncio, sys
        from crawlee import ConcurrencySettings
        from crawlee.crawlers import HttpCrawler
        from fetchonce.integrations.crawlee import CacheableCrawlee

        async def handler(context):
            print((await context.http_response.read()).decode())
            if context.request.url.endswith("/0"):
                context.http_response.forget()

        async def main():
            many = ConcurrencySettings(desired_concurrency=50)
            crawler = HttpCrawler(request_handler=handler, concurrency_settings=many)
            CacheableCrawlee(store_name="http-cache").install(crawler)
            await crawler.run([f"{sys.argv[1]}{number}" for number in range(50)])

        asyncio.run(main())
    """
    for _ in range(2):
        assert set(python(program, origin.url("/")).split()) == {f"/{n}" for n in range(50)}
    assert origin.targets[50:] == ["/0"]
    assert any((storage_folder / "key_value_stores" / "http-cache").glob("entry-*"))
    assert not cache.exists()


def test_hits_skip_the_crawl_delay_and_misses_keep_it(crawl, origin):
    origin.fallback = lambda asked: "page"
    origin.serve("/robots.txt", "User-agent: *\nCrawl-delay: 3600\n")
    stored = [origin.url(f"/{number}") for number in range(5)]
    list(fetchonce.fetch_many(stored))
    throttles = []

    async def manager():
        queue, opener = await RequestQueue.open(), RequestQueue.open
        throttles.append(
            ThrottlingRequestManager(queue, domains=["127.0.0.1"], request_manager_opener=opener)
        )
        return throttles[0]

    urls = [*stored, origin.url("/new")]
    assert list(crawl(urls, request_manager=manager, respect_robots_txt_file=True)) == urls
    assert throttles[0].is_throttled(origin.url("/"))


def test_waiting_for_a_turn_is_no_part_of_the_navigation_timeout(crawl, origin):
    origin.fallback = lambda asked: "page"
    urls = [origin.url(f"/{number}") for number in range(12)]
    seen = crawl(
        urls,
        CacheableCrawlee(rate="4/s"),
        navigation_timeout=timedelta(seconds=2),
        max_request_retries=0,
        concurrency_settings=ConcurrencySettings(desired_concurrency=12),
    )
    assert (len(seen), seen.failures) == (12, {})


def test_a_silent_server_still_times_out_and_a_stale_copy_stands_in(crawl, origin):
    stored, unknown = origin.serve("/stored", "old"), origin.url("/unknown")
    fetchonce.fetch(stored)
    origin.routes["/stored"] = origin.fallback = lambda asked: time.sleep(20)
    seen = crawl(
        [stored, unknown],
        CacheableCrawlee(ttl=0, stale_if_error=True),
        navigation_timeout=timedelta(seconds=0.3),
        max_request_retries=0,
    )
    assert seen == {stored: "old"}
    assert isinstance(seen.failures[unknown], TimeoutError)


def test_streamed_downloads_are_cached(crawl, origin):
    url = origin.serve("/file", "x" * 200_000)
    sizes = []

    async def on_file(context):
        sizes.append(sum([len(chunk) async for chunk in context.http_response.read_stream()]))

    def downloader(request_handler, **arguments):
        return FileDownloadCrawler(stream=True, request_handler=on_file, **arguments)

    for _ in range(2):
        crawl(url, kind=downloader)
    assert (sizes, origin.count()) == ([200_000] * 2, 1)


def test_a_hook_and_a_handler_may_call_the_client_themselves(crawl, origin):
    page, api = origin.serve("/", "page"), origin.serve("/api", "data")
    client = CacheableCrawlee()

    async def ask(context):
        assert await (await client.send_request(api)).read() == b"data"

    request = make_cacheable(Request.from_url(page), cache_control="no-store")
    seen = crawl([request], client, handler=ask, prepare=lambda c: c.pre_navigation_hook(ask))
    assert (seen, origin.targets) == ({page: "page"}, ["/api", "/"])


def test_redis_as_the_cache(crawl, origin, redis_server, cache):  # noqa: F811
    urls = [origin.serve(f"/{number}", "page") for number in range(20)]
    for _ in range(2):
        assert len(crawl(urls, CacheableCrawlee(cache=redis_server.url))) == 20
    assert fetchonce.fetch(urls[0], cache=redis_server.url).from_cache
    assert (origin.count(), cache.exists()) == (20, False)


def test_without_crawlee_the_error_names_the_extra():
    program = """
        import sys, fetchonce
        sys.modules["crawlee"] = None
        try:
            import fetchonce.integrations.crawlee
        except fetchonce.MissingExtra as error:
            print(error)
    """
    assert "fetchonce[crawlee]" in python(program)
