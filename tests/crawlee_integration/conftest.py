import asyncio

import pytest
from crawlee import service_locator
from crawlee.crawlers import HttpCrawler
from crawlee.http_clients import CurlImpersonateHttpClient, HttpxHttpClient, ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

from fetchonce.integrations.crawlee import CacheableCrawlee


@pytest.fixture(autouse=True)
def storage_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLEE_STORAGE_DIR", str(tmp_path / "storage"))
    forget_services()
    return tmp_path / "storage"


def forget_services():
    """Crawlee keeps its storages and its event manager for the life of the process."""
    service_locator.storage_instance_manager.clear_cache()
    service_locator._configuration = None
    service_locator._event_manager = service_locator._storage_client = None


@pytest.fixture(params=[ImpitHttpClient, HttpxHttpClient, CurlImpersonateHttpClient])
def client_class(request):
    return request.param


class Crawl(dict):
    """What the handlers of one crawl saw: the bodies by URL, and more."""

    def __init__(self):
        self.responses = {}
        self.loaded = {}
        self.failures = {}


@pytest.fixture
def crawl():
    """Runs a real crawl as a new process would. `prepare` is given the crawler before it runs."""

    def run(requests, client=None, *, handler=None, kind=HttpCrawler, prepare=None, **arguments):
        seen = Crawl()

        async def on_page(context):
            if handler:
                await handler(context)
            url, response = context.request.url, context.http_response
            seen[url] = (await response.read()).decode()
            seen.responses[url], seen.loaded[url] = response, context.request.loaded_url

        async def on_failure(context, error):
            seen.failures[context.request.url] = error

        async def main():
            arguments.setdefault("storage_client", MemoryStorageClient())
            if callable(arguments.get("request_manager")):
                arguments["request_manager"] = await arguments["request_manager"]()
            crawler = kind(
                http_client=client or CacheableCrawlee(),
                request_handler=on_page,
                configure_logging=False,
                **arguments,
            )
            crawler.failed_request_handler(on_failure)
            if prepare:
                prepare(crawler)
            seen.crawler = crawler
            await crawler.run([requests] if isinstance(requests, str) else requests)

        forget_services()
        asyncio.run(main())
        return seen

    return run


class Caller:
    """Calls a client as a crawler does, without the second that a crawl takes to start and end."""

    def __init__(self, runner, client):
        self.run = runner.run
        self.client = client

    def get(self, request, session=None, **arguments):
        if isinstance(request, str):
            response = self.run(self.client.send_request(request, session=session, **arguments))
        else:
            response = self.run(self.client.crawl(request, session=session)).http_response
        response.text = self.run(response.read()).decode("latin-1")
        return response

    def texts(self, *requests, **arguments):
        return [self.get(request, **arguments).text for request in requests]

    def end(self):
        self.run(self.client.cleanup())


@pytest.fixture
def caller():
    callers = []
    with asyncio.Runner() as runner:

        def make(*client, **options):
            callers.append(Caller(runner, CacheableCrawlee(*client, **options)))
            return callers[-1]

        yield make
        for made in callers:
            made.end()
