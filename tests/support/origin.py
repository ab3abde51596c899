"""A real HTTP server on loopback that tests script, and that records what it was asked."""

import contextlib
import json
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Asked:
    """A request as the server saw it."""

    method: str
    target: str
    headers: object
    body: bytes
    at: float
    connection: socket.socket
    client_port: int
    status: int | None = None

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def cookies(self):
        jar = SimpleCookie(self.headers.get("Cookie", ""))
        return {name: morsel.value for name, morsel in jar.items()}


@dataclass
class Answer:
    """`body` is bytes, text, a dict or list for JSON, or an iterator of chunks.

    A `Content-Length` larger than the body makes the server hang up after it.
    """

    body: object = b""
    status: int = 200
    headers: object = field(default_factory=dict)


HANG_UP = object()
"""A handler returns this to close the connection without a word more."""


def redirect(location, status=302, **headers):
    named = {name.replace("_", "-").title(): value for name, value in headers.items()}
    return Answer(b"", status, {"Location": location, **named})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._handle
        raise AttributeError(name)

    def _read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _handle(self):
        origin = self.server.origin
        asked = Asked(
            self.command,
            self.path,
            self.headers,
            self._read_body(),
            time.monotonic(),
            self.connection,
            self.client_address[1],
        )
        origin.requests.append(asked)
        answer = origin.routes.get(asked.path, origin.fallback)(asked)
        if answer is HANG_UP:
            self.close_connection = True
        else:
            self._send(asked, answer if isinstance(answer, Answer) else Answer(answer))

    def _send(self, asked, answer):
        body = answer.body
        headers = list(getattr(answer.headers, "items", lambda: answer.headers)())
        if isinstance(body, dict | list):
            body = json.dumps(body)
            headers.append(("Content-Type", "application/json"))
        body = body.encode() if isinstance(body, str) else body
        promised = {name.lower(): value for name, value in headers}.get("content-length")
        is_chunked = promised is None and not isinstance(body, bytes)
        has_body = answer.status not in (204, 304)
        if promised is None and has_body:
            framing = ("Transfer-Encoding", "chunked") if is_chunked else None
            headers.append(framing or ("Content-Length", len(body)))
        asked.status = answer.status
        self.send_response_only(answer.status)
        for name, value in headers:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD" or not has_body:
            return
        sent = 0
        for chunk in [body] if isinstance(body, bytes) else filter(None, body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            sent += len(chunk)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")
        elif promised is not None and sent < int(promised):
            self.close_connection = True


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def process_request(self, request, client_address):
        self.origin.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.origin.connections.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Else a client hung up.
            super().handle_error(request, client_address)


class Origin:
    def __init__(self, tls=None):
        """`tls` is a server's `ssl.SSLContext`."""
        self.requests = []
        self.routes = {}
        self.fallback = lambda asked: Answer(b"not found", 404)
        """The handler for paths that have no route."""
        self.connections = set()
        self._scheme = "https" if tls else "http"
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.origin = self
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, path="/", host="127.0.0.1"):
        """libcurl and Chromium resolve every `name.localhost` to loopback."""
        return f"{self._scheme}://{host}:{self.port}{path}"

    def route(self, path, handler):
        """`handler` takes an `Asked`, and returns an `Answer` or only a body. Gives the URL."""
        self.routes[path] = handler
        return self.url(path)

    def serve(self, path, body=b"", status=200, headers=(), *, etag=None):
        """A fixed answer. With an `etag`, a request that names it gets a 304."""
        pairs = list(getattr(headers, "items", lambda: headers)())
        pairs += [("ETag", etag)] if etag else []

        def handler(asked):
            is_same = etag is not None and asked.headers.get("If-None-Match") == etag
            return Answer(body, 304 if is_same else status, pairs)

        return self.route(path, handler)

    def sequence(self, path, *answers):
        """One answer after another, and the last one from then on."""
        left = list(answers)
        return self.route(path, lambda asked: left.pop(0) if len(left) > 1 else left[0])

    def count(self, path=None):
        return sum(path in (None, asked.path) for asked in self.requests)

    @property
    def statuses(self):
        return [asked.status for asked in self.requests]

    @property
    def targets(self):
        return [asked.target for asked in self.requests]

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
