"""A download's file: it grows under a temporary name, resumes, and appears only when whole."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from xxhash import xxh3_128

from fetchonce.core.decoding import Decoder
from fetchonce.core.errors import Error, FileError, NetworkError, UsageError
from fetchonce.core.messages import Reply
from fetchonce.core.steps import Send
from fetchonce.core.traits import short_hash
from fetchonce.net.sinks import MemorySink
from fetchonce.store.claims import FileClaim
from fetchonce.terminal import TransferProgress

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.messages import Request
    from fetchonce.core.response import Response

MAX_STORED_BYTES = 16 * 2**20
"""A larger download is not copied into the cache, which keeps only a receipt for the file."""


class CannotResume(NetworkError):
    """The server did not send the rest of what is here, which has been thrown away."""


class PartialFile:
    """The sink of a download's transfers. Beside the target lie the part and a note about it."""

    def __init__(self, path: str | os.PathLike[str], request: Request, *, progress: bool) -> None:
        if (
            not isinstance(path, str | os.PathLike)
            or "\0" in os.fspath(path)
            or not os.fspath(path)
        ):
            raise UsageError(f"the path of a download cannot be {path!r}")
        if request.method == "HEAD":
            raise UsageError("the answer to a HEAD request has no body to download")
        self.path = Path(os.path.expanduser(path))
        self._target = Path(os.path.realpath(self.path))
        with self._explaining():
            if os.fspath(path).endswith(("/", os.sep)) or self._target.is_dir():
                raise FileError(f"cannot save to {self.path}: it is a folder; give a file name")
            if self._target.exists() and not self._target.is_file():
                raise FileError(f"cannot save to {self.path}: it is not an ordinary file")
        stem = f".{self._target.name[:40]}.{short_hash(self._target.name)[:8]}"
        self._part = self._target.with_name(stem + ".part")
        self._note = FileClaim(str(self._target.with_name(stem + ".resume")))
        self._asked = ascii((request.method, request.url.href, request.headers, request.body))
        self._progress = TransferProgress(self.path.name, enabled=progress)
        self._file: BinaryIO | None = None
        self._is_whole = False
        self._is_claimed = False
        self._total: int | None = None

    def try_claim(self) -> bool:
        """Become the only one who is writing this target."""
        with self._explaining():
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._is_claimed = self._note.try_take()
        return self._is_claimed

    def asking(self, step: Send) -> Send:
        """The request for what is still missing. It also readies the sink for the answer."""
        self._close_file()
        self._other: MemorySink | None = None
        self._step, self._offset, self._is_whole = step, 0, False
        names = {name.lower() for name, _ in step.request.headers}
        self._wants_range = "range" in names
        # Offsets count the bytes as they are sent, so only a body without a coding can resume.
        edits = (
            dict(step.edits)
            if "accept-encoding" in names
            else {**step.edits, "accept-encoding": "identity"}
        )
        self._source = short_hash(self._asked + step.request.url.page)
        with suppress(OSError, ValueError, TypeError):
            source, self._validator = json.loads(self._note.read())
            if source == self._source and (size := self._part.stat().st_size):
                self._offset = size
                edits |= {"range": f"bytes={size}-", "if-range": self._validator}
                edits |= {"if-none-match": None, "if-modified-since": None}
        return Send(step.request, edits, step.options, step.whole)

    def begin(self, status: int, headers: Headers) -> None:
        self._status, self._decoder, self._total = status, Decoder(headers), None
        if self._offset and status in (206, 416):
            self._resume(headers)
        elif status == 206 and not self._wants_range:
            raise NetworkError("the server sent a part of the body, though all of it was asked for")
        elif 200 <= status < 300:
            self._start(headers)
        else:
            self._other = MemorySink(self._step.options.max_body)
            self._other.begin(status, headers)

    def _start(self, headers: Headers) -> None:
        length, validator = headers.get("content-length") or "", _strong_validator(headers)
        is_plain = self._status == 200 and not self._decoder.decodes
        self._total = int(length) if length.isdecimal() and len(length) < 19 and is_plain else None
        self._offset, self._hash = 0, xxh3_128()
        with self._explaining():
            self._note.write(b"")  # First, so that it never describes other bytes.
            self._file = self._part.open("wb")
            if (
                is_plain
                and validator
                and self._step.request.method == "GET"
                and not self._wants_range
            ):
                self._note.write(json.dumps([self._source, validator]).encode())

    def _resume(self, headers: Headers) -> None:
        span = re.fullmatch(
            r"bytes ([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18})", headers.get("content-range") or ""
        )
        if (
            self._status != 206
            or span is None
            or (int(span[1]), int(span[2]) + 1) != (self._offset, int(span[3]))
            # Some servers honour `Range` and ignore `If-Range`.
            or _strong_validator(headers) not in (None, self._validator)
            or "content-encoding" in headers
        ):
            self._discard()
            raise CannotResume("the server did not send the rest of the file")
        self._status, self._total = 200, int(span[3])
        self._decoder = Decoder(headers.without(("content-range",)))
        with self._explaining():
            self._hash = _hash_of(self._part)
            self._file = self._part.open("ab")

    def write(self, data: bytes) -> None:
        if self._other is not None:
            self._other.write(data)
        elif self._file is not None:
            try:
                for piece in self._decoder.feed(data):
                    self._file.write(piece)
                    self._hash.update(piece)
            except OSError as error:
                raise self._explained(error) from error
            self._progress.show(self._offset + self._decoder.size, self._total)

    def finish(self, reason: str) -> Reply:
        if self._other is not None:
            return self._other.finish(reason)
        headers, size = self._decoder.finish(), self._offset + self._decoder.size
        if self._total not in (None, size):
            raise NetworkError(f"the body ended after {size:,} of {self._total:,} bytes")
        if self._offset:
            headers, reason = headers.replacing([("Content-Length", str(size))]), "OK"
        with self._explaining():
            self._close_file()
            self._is_whole = True
            if size <= MAX_STORED_BYTES:
                return Reply(self._status, headers, self._part.read_bytes(), reason)
            # A file that is already right stays as it is, and so does its receipt.
            content = f"{size} {self._hash.hexdigest()}"
            self._is_in_place = self.holds(f"{content} 0".encode())
            modified = (self._target if self._is_in_place else self._part).stat().st_mtime_ns
        return Reply(
            self._status, headers, f"{content} {modified}".encode(), reason, is_receipt=True
        )

    def holds(self, receipt: bytes) -> bool:
        return matches_receipt(self._target, receipt)

    def place(self, response: Response) -> None:
        """Make the target hold the response's body. A file that already does is not touched."""
        with self._explaining():
            if response.is_receipt:
                is_right = not self._is_whole or self._is_in_place
            else:
                is_right = self._target_is(response.content)
                if not (is_right or self._is_whole):
                    self._discard()
                    self._part.write_bytes(response.content)
            if not is_right:
                with suppress(FileNotFoundError):
                    shutil.copymode(self._target, self._part)
                self._part.replace(self._target)
            if (
                response.cache_status != "stale"
            ):  # Else a newer version may be part of the way here.
                self._discard()

    def _target_is(self, body: bytes) -> bool:
        target = self._target
        return (
            target.exists() and target.stat().st_size == len(body) and target.read_bytes() == body
        )

    def discard_if_whole(self) -> None:
        if self._is_whole:
            self._discard()

    def _discard(self) -> None:
        with self._explaining():
            self._note.write(b"")
            self._part.unlink(missing_ok=True)

    def close(self) -> None:
        """Leave nothing behind but a part that can be resumed."""
        self._progress.clear()
        if self._is_claimed:
            with suppress(OSError):
                self._close_file()
            with suppress(OSError):
                if not self._note.read():
                    self._part.unlink(missing_ok=True)
            self._note.release()

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except OSError as error:
            raise self._explained(error) from error

    def _explained(self, error: OSError) -> FileError:
        return FileError(f"cannot save to {self.path}: {error.strerror or error}")


def _strong_validator(headers: Headers) -> str | None:
    """RFC 9110 §13.1.5."""
    tag = headers.get("etag")
    return tag if tag and not tag.startswith("W/") else headers.get("last-modified")


def matches_receipt(target: Path, receipt: bytes) -> bool:
    """Whether a file has the size and the hash that a receipt states."""
    try:
        size, content_hash, modified = receipt.decode().split()
        found = target.stat()
        return found.st_size == int(size) and (
            found.st_mtime_ns == int(modified) or _hash_of(target).hexdigest() == content_hash
        )
    except (OSError, ValueError):
        return False


def _hash_of(path: Path) -> xxh3_128:
    content_hash = xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            content_hash.update(block)
    return content_hash
