"""A little web site on loopback, so that `demo` and `shell` need no network."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fetchonce.core.traits import short_hash

_HOST = "127.0.0.1"

PAGES = {
    "/bread": "stays the same",
    "/queue": "changes with every request",
    "/clock": "changes every minute",
    "/cake": "is not there",
}


class Bakery(ThreadingHTTPServer):
    block_on_close = False

    def __init__(self, delay: float) -> None:
        super().__init__((_HOST, 0), _Handler)
        self.delay = delay
        """Seconds that each answer takes, as if the site were far away."""
        self.price = 3.20
        self.statuses: list[HTTPStatus] = []
        """Of every request so far."""

    def url(self, path: str) -> str:
        return f"http://{_HOST}:{self.server_port}{path}"

    def page(self, path: str) -> str | None:
        heading = {
            "/bread": f"Rye bread: ${self.price:.2f}",
            "/queue": f"Now serving number {len(self.statuses) + 1}",
            "/clock": f"Out of the oven at {time.strftime('%H:%M')}",
        }.get(path)
        return heading and f"<h1>{heading}</h1>"

    def server_bind(self) -> None:
        # The base class also looks the host's name up, which can take seconds with no network.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    server: Bakery

    def do_GET(self) -> None:
        time.sleep(self.server.delay)
        page = self.server.page(self.path)
        tag = f'"{short_hash(page or "")}"'
        status = HTTPStatus.NOT_FOUND if page is None else HTTPStatus.OK
        if page is not None and self.headers["If-None-Match"] == tag:
            status, page = HTTPStatus.NOT_MODIFIED, None
        self.server.statuses.append(status)
        with suppress(ConnectionError):  # The visitor pressed Ctrl-C.
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("ETag", tag)
            self.end_headers()
            self.wfile.write((page or "").encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def open_bakery(delay: float = 0.0) -> Iterator[Bakery]:
    # A proxy could not reach it.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt != "*":
        os.environ["no_proxy"] = f"{exempt},{_HOST}" if exempt else _HOST
    with Bakery(delay) as bakery:
        threading.Thread(target=bakery.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield bakery
        finally:
            bakery.shutdown()


@contextmanager
def scratch_cache() -> Iterator[str]:
    """A cache for the bakery's pages, whose URLs mean nothing once it has closed."""
    from tempfile import TemporaryDirectory

    from fetchonce.store.registry import open_store

    with TemporaryDirectory(prefix="fetchonce-") as folder:
        store = open_store(folder)
        try:
            yield folder
        finally:
            store.close()
