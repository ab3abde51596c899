"""One request and its response on a libcurl handle, whichever loop drives it."""

from __future__ import annotations

import os
import re
import time
from functools import cache
from typing import TYPE_CHECKING

import pycurl

from fetchonce.core.decoding import ACCEPT_ENCODING
from fetchonce.core.errors import Error, NetworkError, Timeout, TLSError, UsageError
from fetchonce.core.headers import Headers
from fetchonce.core.secrets import mask_text, mask_values
from fetchonce.core.units import FOREVER
from fetchonce.core.version import VERSION
from fetchonce.net.sinks import MemorySink

if TYPE_CHECKING:
    from fetchonce.core.messages import Reply
    from fetchonce.core.options import Options
    from fetchonce.core.steps import Send
    from fetchonce.net.sinks import Sink

_DEFAULT_HEADERS = {
    "user-agent": f"User-Agent: fetchonce/{VERSION}",
    "accept-encoding": f"Accept-Encoding: {ACCEPT_ENCODING}",
    # An empty value takes out a header that libcurl would add.
    "expect": "Expect:",
    "content-type": "Content-Type:",
}
_DEFAULT_LINES = [line.encode() for line in _DEFAULT_HEADERS.values()]
_TLS_FAILURES = {
    pycurl.E_PEER_FAILED_VERIFICATION,
    pycurl.E_SSL_CERTPROBLEM,
    pycurl.E_SSL_CACERT_BADFILE,
    pycurl.E_SSL_CIPHER,
    pycurl.E_SSL_ISSUER_ERROR,
}
_TRANSIENT_FAILURES = {
    pycurl.E_COULDNT_RESOLVE_PROXY,
    pycurl.E_COULDNT_RESOLVE_HOST,
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_SSL_CONNECT_ERROR,
    pycurl.E_PARTIAL_FILE,
    pycurl.E_GOT_NOTHING,
    pycurl.E_SEND_ERROR,
    pycurl.E_RECV_ERROR,
    pycurl.E_HTTP2,
    92,  # CURLE_HTTP2_STREAM, which pycurl does not name.
}
_STATUS_LINE = re.compile(r"HTTP/\S+\s+([0-9]{3})(.*)", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\n\r?\n")
_FIELD = re.compile(r"(\n[^:\n]*[^:\s])[ \t]*:[ \t]*((?:.*[^ \t\r\n])?)", re.ASCII)
_CA_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class Transfer:
    """Sets a handle up for a request, and turns what libcurl reports into a reply or an error."""

    def __init__(self, curl: pycurl.Curl, step: Send, sink: Sink | None) -> None:
        self._curl, self._step = curl, step
        self._sink = sink or MemorySink(step.options.max_body)
        self._lines: list[bytes] = []
        self._reason: str | None = None
        self._lines_seen = 0
        self._failure: BaseException | None = None
        self._uploaded = 0
        self._active_at = time.monotonic()
        request, options = step.request, step.options
        setopt = curl.setopt
        setopt(pycurl.URL, request.url.href)
        setopt(pycurl.PATH_AS_IS, 1)
        setopt(pycurl.NOSIGNAL, 1)
        setopt(pycurl.HTTPHEADER, _header_lines(step))
        setopt(pycurl.HEADERFUNCTION, self._lines.append)
        setopt(pycurl.WRITEFUNCTION, self._on_body)
        setopt(pycurl.BUFFERSIZE, 1 << 17)
        setopt(pycurl.CONNECTTIMEOUT_MS, max(1, int(min(options.timeout[0] * 1000, 2**31 - 1))))
        if request.method == "HEAD":
            setopt(pycurl.NOBODY, 1)
        elif request.body or request.method in ("POST", "PUT", "PATCH"):
            setopt(pycurl.POSTFIELDS, request.body or b"")
        if request.method != "GET" or request.body:
            setopt(pycurl.CUSTOMREQUEST, request.method)
        _set_proxy(curl, options, request.url.secure)
        if request.url.secure:
            _set_tls(curl, options)

    def _on_body(self, data: bytes) -> int | None:
        try:
            if self._reason is None:
                self._begin()
            self._sink.write(data)
        except BaseException as failure:  # libcurl cannot carry it, Ctrl-C included.
            self._failure = failure
            return -1
        self._active_at = time.monotonic()
        return None

    def _begin(self) -> None:
        *parts, rest = _BLANK_LINE.split(b"".join(self._lines).decode("latin-1"))
        # Interim responses and a proxy's answer to CONNECT come first, and trailers last.
        status = next(filter(None, map(_STATUS_LINE.match, reversed(parts))), None)
        if status is None or rest.startswith("HTTP/"):
            raise NetworkError("the connection closed before the headers ended")
        self._reason = status[2].strip()
        fields = _FIELD.findall(status.string)
        self._sink.begin(int(status[1]), Headers("".join(map(":".join, fields))))

    def time_left(self) -> float:
        """Seconds until the next look at the time. Raises `Timeout` after too long a silence."""
        connect, read = self._step.options.timeout
        if read == FOREVER:
            return FOREVER
        now = time.monotonic()
        if self._reason is None and len(self._lines) != self._lines_seen:
            self._lines_seen, self._active_at = len(self._lines), now
        if (left := self._active_at + read - now) > 0:
            # Header lines are not timed as they arrive, so look for new ones now and then.
            return min(left, read / 16)
        curl = self._curl
        ready_after = curl.getinfo(pycurl.PRETRANSFER_TIME_T) / 1e6
        uploaded = curl.getinfo(pycurl.SIZE_UPLOAD_T)
        if uploaded != self._uploaded:
            self._uploaded, self._active_at = uploaded, now
            return read
        if not self._lines:
            if not ready_after:  # Still connecting, which libcurl times itself.
                return min(connect, read)
            if (left := self._active_at + ready_after + read - now) > 0:
                return float(left)
        raise self._ended_by(Timeout(f"the server was silent for {read:g} s"))

    def result(self, code: int, message: str) -> Reply:
        """The reply, given the outcome that libcurl reports."""
        try:
            if self._failure is not None:
                failure, self._failure = self._failure, None
                raise failure
            if code:
                raise _network_error(code, mask_text(message or pycurl.easy_strerror(code)))
            if self._reason is None:
                self._begin()
            return self._sink.finish(self._reason or "")
        except Error as error:
            raise self._ended_by(error) from error.__cause__

    def _ended_by(self, error: Error) -> Error:
        """The error, naming the URL. A caller who keeps it must not keep the body's stump too."""
        self._sink = MemorySink(0)
        options = self._step.options
        cause = mask_values(str(error), options.secrets)
        error.args = (f"{options.shown(self._step.request.url)}: {cause}",)
        return error.with_traceback(None)


def _header_lines(step: Send) -> list[bytes]:
    if not (step.request.headers or step.edits):
        return _DEFAULT_LINES
    edits, defaults = step.edits, dict(_DEFAULT_HEADERS)
    pairs = [pair for pair in step.request.headers if pair[0].lower() not in edits]
    pairs += [(name.title(), value) for name, value in edits.items() if value is not None]
    lines = []
    for name, value in pairs:
        defaults.pop(name.lower(), None)
        if name.lower() != "content-length":
            lines.append(f"{name}: {value}" if value else f"{name};")
    lines += defaults.values()
    # Latin-1, so that a cookie or a validator goes back as the bytes that came.
    return [
        line.encode("latin-1" if line.isascii() or max(line) <= "\xff" else "utf-8")
        for line in lines
    ]


def _set_proxy(curl: pycurl.Curl, options: Options, secure: bool) -> None:
    if options.proxy:
        curl.setopt(pycurl.PROXY, os.fsencode(options.proxy))
        curl.setopt(pycurl.NOPROXY, "")
    # libcurl reads the usual variables itself, but for this one, which a CGI's client can set.
    elif not secure and (proxy := os.environ.get("HTTP_PROXY")):
        is_trusted = "REQUEST_METHOD" not in os.environ
        if is_trusted and "http_proxy" not in os.environ:
            curl.setopt(pycurl.PROXY, os.fsencode(proxy))


def _set_tls(curl: pycurl.Curl, options: Options) -> None:
    if options.verify is False:
        curl.setopt(pycurl.SSL_VERIFYPEER, 0)
        curl.setopt(pycurl.SSL_VERIFYHOST, 0)
    else:
        from_environment = map(os.environ.get, (*_CA_BUNDLE_VARIABLES, "SSL_CERT_DIR"))
        trusted = (
            options.verify
            if isinstance(options.verify, str)
            else next(filter(None, from_environment), None)
        )
        trusted = trusted or _bundled_roots()
        if not os.path.exists(trusted):
            raise UsageError(f"the CA bundle {trusted} does not exist")
        is_folder = os.path.isdir(trusted)
        curl.setopt(pycurl.CAPATH if is_folder else pycurl.CAINFO, os.fsencode(trusted))
        curl.unsetopt(pycurl.CAINFO if is_folder else pycurl.CAPATH)
    if options.cert:
        if options.cert.problem:
            raise UsageError(options.cert.problem)
        # Given a path, libcurl would reuse a connection that was made with what it once held.
        curl.setopt(pycurl.SSLCERT_BLOB, options.cert.chain)
        curl.setopt(pycurl.SSLKEY_BLOB, options.cert.key)


@cache
def _bundled_roots() -> str:
    import certifi

    return certifi.where()


def _network_error(code: int, message: str) -> NetworkError:
    if code in _TLS_FAILURES:
        return TLSError(message)
    error = (Timeout if code == pycurl.E_OPERATION_TIMEDOUT else NetworkError)(message)
    error.transient = code in _TRANSIENT_FAILURES
    error.unresolved = code == pycurl.E_COULDNT_RESOLVE_HOST
    return error
