"""requests, httpx, httpx2 and aiohttp behind one async interface, so that a test runs on each."""

import asyncio
import ssl
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module

import aiohttp
import requests

import fetchonce

# Loading the CA certificates for each of hundreds of clients would take most of the time.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_OF_THE_CONNECTION = {"connection", "transfer-encoding", "content-encoding", "content-length"}


@dataclass
class Seen:
    """What the calling code can tell of a response."""

    status: int
    reason: str
    url: str
    headers: list
    content: bytes
    text: str
    history: list
    cookies: dict
    own: object = field(compare=False)

    def __post_init__(self):
        lowered = [(name.lower(), value) for name, value in self.headers]
        self.headers = [pair for pair in lowered if pair[0] not in _OF_THE_CONNECTION]

    @property
    def cache_status(self):
        return self.own.cache_status


class Tool:
    """`way` is "plain", "client" (a cached one), "mounted" (adapter or transport) or "install"."""

    ways = ("client", "mounted", "install")

    def __init__(self, name, way="client"):
        self.name, self.way = name, way
        self.package = name.removesuffix("-async")
        self.library = import_module(self.package)
        self.integration = import_module(f"fetchonce.integrations.{self.package}")

    @asynccontextmanager
    async def open(self, own=None, **options):
        """`own` are the arguments of the library's client."""
        with ExitStack() as stack:
            if self.way == "install":
                stack.enter_context(fetchonce.install(**options))
            opened = type(self)(self.name, self.way)
            opened.client = self._new_client(dict(own or {}), options)
            try:
                yield opened
            finally:
                await opened._close()

    async def get(self, url, **arguments):
        return await self.request("GET", url, **arguments)

    async def once(self, url, own=None, **options):
        """One GET by a new client."""
        async with self.open(own, **options) as client:
            return await client.get(url)

    async def read(self, url, size=1000):
        async with self.stream(url, size) as (_, chunks):
            return b"".join([chunk async for chunk in chunks])


async def _aiter(chunks):
    for chunk in chunks:
        yield chunk


async def _result(value):
    return await value if asyncio.iscoroutine(value) else value


class Requests(Tool):
    is_async = False
    error = requests.RequestException

    def _new_client(self, own, options):
        cached = self.way == "client"
        session = self.integration.CachedSession(**options) if cached else requests.Session()
        if self.way == "mounted":
            adapter = self.integration.CachingAdapter(**options)
            session.mount("http://", adapter)
            session.mount("https://", adapter)
        vars(session).update(own)
        return session

    async def _close(self):
        self.client.close()

    async def request(self, method, url, *, follow=True, body=None, **arguments):
        got = self.client.request(method, url, allow_redirects=follow, data=body, **arguments)
        history = [(hop.status_code, hop.url) for hop in got.history]
        headers = [*got.headers.items(), *got.raw.headers.iteritems()]
        parts = got.status_code, got.reason, got.url, headers, got.content, got.text
        return Seen(*parts, history, dict(got.cookies), got)

    @asynccontextmanager
    async def stream(self, url, size=None, *, raw=False):
        with self.client.get(url, stream=True) as got:
            chunks = iter(lambda: got.raw.read(size), b"") if raw else got.iter_content(size)
            yield got, _aiter(chunks)

    async def lines(self, url):
        return list(self.client.get(url, stream=True).iter_lines())

    def jar(self):
        return dict(self.client.cookies)

    def upload(self, chunks):
        return iter(chunks)


class Httpx(Tool):
    @property
    def is_async(self):
        return self.name.endswith("async")

    @property
    def error(self):
        return self.library.HTTPError

    def _new_client(self, own, options):
        prefix = "Async" * self.is_async
        own.setdefault("verify", _NO_AUTHORITIES)
        if self.way == "client":
            return getattr(self.integration, f"{prefix}CachedClient")(**own, **options)
        if self.way == "mounted":
            transport = getattr(self.integration, f"{prefix}CachingTransport")
            own["transport"] = transport(verify=own["verify"], **options)
        return getattr(self.library, f"{prefix}Client")(**own)

    async def _close(self):
        await _result(self.client.aclose() if self.is_async else self.client.close())

    async def request(self, method, url, *, follow=True, body=None, **arguments):
        arguments |= {"follow_redirects": follow, "content": body}
        if method == "GET":
            del arguments["content"]
            got = await _result(self.client.get(url, **arguments))
        else:
            got = await _result(self.client.request(method, url, **arguments))
        assert got.is_closed and got.elapsed
        history = [(hop.status_code, str(hop.url)) for hop in got.history]
        parts = got.status_code, got.reason_phrase, str(got.url), got.headers.multi_items()
        return Seen(*parts, got.content, got.text, history, dict(got.cookies), got)

    @asynccontextmanager
    async def stream(self, url, size=None, *, raw=False):
        if self.is_async:
            async with self.client.stream("GET", url) as got:
                yield got, (got.aiter_raw if raw else got.aiter_bytes)(size)
        else:
            with self.client.stream("GET", url) as got:
                yield got, _aiter((got.iter_raw if raw else got.iter_bytes)(size))

    async def lines(self, url):
        async with self.stream(url) as (got, _):
            lines = got.aiter_lines() if self.is_async else _aiter(got.iter_lines())
            return [line async for line in lines]

    def jar(self):
        return dict(self.client.cookies)

    def upload(self, chunks):
        return _aiter(chunks) if self.is_async else iter(chunks)


class Aiohttp(Tool):
    is_async = True
    ways = ("client", "install")
    error = aiohttp.ClientError

    def _new_client(self, own, options):
        if "verify" in own:
            own["connector"] = aiohttp.TCPConnector(ssl=own.pop("verify"))
        own.setdefault("cookie_jar", aiohttp.CookieJar(unsafe=True))  # For the host 127.0.0.1.
        if self.way == "client":
            return self.integration.CachedSession(**own, **options)
        return aiohttp.ClientSession(**own)

    async def _close(self):
        await self.client.close()

    async def request(self, method, url, *, follow=True, body=None, **arguments):
        arguments |= {"allow_redirects": follow} | ({} if body is None else {"data": body})
        async with self.client.request(method, url, **arguments) as got:
            content, text = await got.read(), await got.text(errors="replace")
        history = [(hop.status, str(hop.url)) for hop in got.history]
        cookies = {name: morsel.value for name, morsel in got.cookies.items()}
        raw = [(name.decode(), value) for name, value in got.raw_headers]
        parts = got.status, got.reason, str(got.url), [*got.headers.items(), *raw], content, text
        return Seen(*parts, history, cookies, got)

    @asynccontextmanager
    async def stream(self, url, size=None, *, raw=False):
        async with self.client.get(url) as got:
            yield got, got.content.iter_chunked(size) if size else got.content.iter_any()

    async def lines(self, url):
        async with self.client.get(url) as got:
            return [line async for line in got.content]

    def jar(self):
        return {morsel.key: morsel.value for morsel in self.client.cookie_jar}

    def upload(self, chunks):
        return _aiter(chunks)


TOOLS = {
    "requests": Requests,
    **dict.fromkeys(["httpx", "httpx-async", "httpx2", "httpx2-async"], Httpx),
    "aiohttp": Aiohttp,
}
EVERY_WAY = [(name, way) for name, kind in TOOLS.items() for way in kind.ways]


def new_tool(name, way="client"):
    return TOOLS[name](name, way)
