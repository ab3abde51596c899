"""The one decoder of content codings, with the size limit, for bodies from any source."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from fetchonce.core.errors import BodyTooLarge, DecodingError
from fetchonce.core.headers import Headers
from fetchonce.core.units import FOREVER, format_size

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4
_PIECE = 1 << 20
_SLICE = 1 << 16
_MAX_PADDING = 4 << 20


class _Coding(Protocol):
    complete: bool

    def inflate(self, data: bytes) -> Iterator[bytes]:
        """The output, in pieces small enough to check against the limit one by one."""


class _Zlib:
    """gzip and deflate, which servers mix up, and deflate also without its wrapper."""

    def __init__(self) -> None:
        self.complete = False
        self._held = b""
        self._stream: zlib._Decompress | None = None

    def inflate(self, data: bytes) -> Iterator[bytes]:
        data, self._held = self._held + data, b""
        while True:
            if self._stream is None:
                if len(data) < 2:
                    self._held = data
                    return
                is_gzip = data.startswith(b"\x1f\x8b")
                if self.complete and not is_gzip:
                    return  # Browsers ignore what follows the last member.
                wrapped = is_gzip or (data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0)
                self._stream = zlib.decompressobj(47 if wrapped else -15)
            try:
                piece = self._stream.decompress(data, _PIECE)
            except zlib.error as error:
                raise DecodingError(f"the body is not valid gzip or deflate: {error}") from error
            yield piece
            self.complete = self._stream.eof
            if self.complete:
                data, self._stream = self._stream.unused_data, None
            elif len(piece) == _PIECE:
                data = self._stream.unconsumed_tail
            else:
                return


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self.complete = False
        self._stream = brotli.Decompressor()
        self._error = brotli.error

    def inflate(self, data: bytes) -> Iterator[bytes]:
        try:
            while piece := self._stream.process(data, output_buffer_limit=_PIECE):
                yield piece
                if self._stream.is_finished():
                    break
                data = b""
        except self._error as error:
            raise DecodingError("the body is not valid brotli") from error
        self.complete = self._stream.is_finished()


class _Zstd:
    # zstandard takes no output limit, but this much input cannot give more than 8 MiB.
    _STEP = 256

    def __init__(self) -> None:
        import zstandard

        self.complete = False
        self._new_stream = zstandard.ZstdDecompressor().decompressobj
        self._stream = self._new_stream()
        self._error = zstandard.ZstdError

    def inflate(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), self._STEP):
            rest = data[start : start + self._STEP]
            while rest:
                try:
                    yield self._stream.decompress(rest)
                except self._error as error:
                    raise DecodingError(f"the body is not valid zstd: {error}") from error
                rest, self.complete = self._stream.unused_data, self._stream.eof
                if self.complete:
                    self._stream = self._new_stream()


_CODINGS: dict[str, Callable[[], _Coding]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}


class Decoder:
    """Decodes one body as it arrives. A body with an unknown coding passes through as it is."""

    def __init__(self, headers: Headers, limit: float = FOREVER) -> None:
        self.size = 0
        self._headers = headers
        self._limit = limit
        self._started = False
        self._consumed = 0
        self._codings: list[_Coding] = []
        # Part of an encoded body cannot be decoded without the rest.
        if "content-encoding" in headers and not _is_part(headers):
            names = [name for name in headers.members("content-encoding") if name != "identity"]
            if len(names) > MAX_CODINGS:
                raise DecodingError(f"the body has more than {MAX_CODINGS} content codings")
            if all(name in _CODINGS for name in names):
                self._codings = [_CODINGS[name]() for name in reversed(names)]

    @property
    def decodes(self) -> bool:
        return bool(self._codings)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """The decoded bytes of the next part of the body, in pieces of a few MiB at most."""
        self._started = self._started or bool(data)
        pieces: Iterable[bytes] = (data,)
        for coding in self._codings:
            pieces = self._through(coding, pieces)
        for piece in pieces:
            self.size += len(piece)
            if self.size > self._limit:
                raise too_large(self._limit)
            if piece:
                yield piece

    def _through(self, coding: _Coding, pieces: Iterable[bytes]) -> Iterator[bytes]:
        # In slices, since what follows each member of a gzip body is copied.
        slices = (p[at : at + _SLICE] for p in pieces for at in range(0, len(p), _SLICE))
        for piece in slices:
            yield from coding.inflate(piece)
            # Empty blocks give no output, so the limit would never stop them. No real coding
            # comes near to this, even if it is flushed after every few bytes.
            self._consumed += len(piece)
            if self._consumed > _MAX_PADDING + 16 * self.size:
                raise DecodingError("the compressed body is padding with almost no content")

    def finish(self) -> Headers:
        """Check that the body is whole. Returns the headers that describe it as decoded."""
        if not self._codings:
            return self._headers
        if self._started and not all(coding.complete for coding in self._codings):
            cut_off = DecodingError("the compressed body was cut off")
            cut_off.transient = True
            raise cut_off
        headers = self.stream_headers()
        return headers.plus([("Content-Length", str(self.size))]) if self._started else headers

    def stream_headers(self) -> Headers:
        """The headers that describe the decoded body while its length is unknown."""
        if not self._codings:
            return self._headers
        return self._headers.without(("content-encoding", "content-length"))


def decode(headers: Headers, body: bytes, limit: float) -> tuple[Headers, bytes]:
    """A whole body decoded, with the headers that then describe it."""
    decoder = Decoder(headers, limit)
    decoded = io.BytesIO()
    decoded.writelines(decoder.feed(body))
    return decoder.finish(), decoded.getvalue()


def too_large(limit: float) -> BodyTooLarge:
    return BodyTooLarge(
        f"the body is over the limit of {format_size(limit)}; "
        "save it with fetchonce.download() or `fetchonce get -o FILE`, or raise max_body"
    )


def _is_part(headers: Headers) -> bool:
    span, _, size = (headers.get("content-range") or "").rpartition("/")
    whole = size.isdecimal() and len(size) < 19 and span == f"bytes 0-{int(size) - 1}"
    return span.startswith("bytes ") and not whole
