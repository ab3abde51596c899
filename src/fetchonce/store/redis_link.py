"""The connections to one Redis, which fail quickly while it cannot be reached."""

from __future__ import annotations

import time
from hashlib import sha1
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from fetchonce.core.errors import CacheFormatError, StoreError
from fetchonce.extras import needs_extra
from fetchonce.store.forks import at_fork
from fetchonce.store.record import FORMAT
from fetchonce.store.redis_layout import META

with needs_extra("redis"):
    from redis import exceptions

if TYPE_CHECKING:
    from fetchonce.store.redis_address import RedisAddress

Argument = bytes | str | int | float
_Connection = Any
"""redis-py's, most of whose methods have no types."""

# After a failure, calls fail at once for this many times as long as it took.
_PAUSE_FACTOR = 10
_MAX_IDLE = 64
_PIECE_BYTES = 2**18


class Unreachable(StoreError):
    """Redis gave no answer, or is still loading its data. That may pass."""


class Script:
    """Lua that Redis runs as one step."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.digest = sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisLink:
    """Threads share it. It keeps redis-py's connections itself, as its client doubles a hit."""

    def __init__(self, address: RedisAddress, max_pause: float = 30.0) -> None:
        self.address = address
        self._max_pause = max_pause
        self._idle: list[_Connection] = []
        self._failure = ""
        self._pause = 0.0
        self._paused_until = 0.0
        _all.add(self)

    def call(self, *command: Argument) -> Any:
        """One command's reply, in RESP2. Raises `StoreError` or `CacheFormatError`."""
        return self.send(_packed(command))

    def call_many(self, commands: list[tuple[Argument, ...]]) -> list[Any]:
        """The replies to several commands, in one round trip."""
        replies: list[Any] = self.send(b"".join(map(_packed, commands)), len(commands))
        return replies

    def run(self, script: Script, *arguments: Argument) -> Any:
        try:
            return self.call("EVALSHA", script.digest, 0, *arguments)
        except StoreError as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        return self.call("EVAL", script.source, 0, *arguments)

    def send(self, packed: bytes, count: int | None = None) -> Any:
        """The reply to a command that is already packed, or a list of `count` replies."""
        started = time.monotonic()
        if self._failure:
            if started < self._paused_until:
                raise Unreachable(self._failure)
            self._paused_until = started + self._pause  # One caller tries for all.
        try:
            try:
                return self._exchange(self._idle.pop(), packed, count)
            except (IndexError, exceptions.ConnectionError):
                pass  # There was none, or Redis closed it while it was idle.
            return self._exchange(self._connect(), packed, count)
        except exceptions.AuthenticationError as error:
            raise StoreError("its password is missing or wrong") from error
        except exceptions.ResponseError as error:
            self._failure = ""
            if "NEWER_FORMAT" in str(error):
                self._check_format(self.call("HGET", META, "format"))
            raise StoreError(str(error).partition(" script: ")[0]) from error
        except (exceptions.RedisError, OSError, ValueError) as error:
            now = time.monotonic()
            self._pause = min((now - started) * _PAUSE_FACTOR, self._max_pause)
            self._paused_until = now + self._pause
            self._failure = str(error).rstrip(".") or type(error).__name__
            self.close()
            raise Unreachable(self._failure) from error

    def _exchange(self, connection: _Connection, packed: bytes, count: int | None) -> Any:
        try:
            # The timeout is for each piece, so that a large value can cross a slow network.
            pieces = (packed,) if len(packed) <= _PIECE_BYTES else _pieces(packed)
            connection.send_packed_command(pieces, check_health=False)
            if count is None:
                reply = connection.read_response()
            else:
                reply = [connection.read_response() for _ in range(count)]
        except BaseException:
            connection.disconnect()  # A reply that is still to come would go to the next caller.
            raise
        self._failure = ""
        if len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.disconnect()
        return reply

    def _connect(self) -> _Connection:
        address = self.address
        connection: _Connection = address.connection_class(**address.arguments)
        try:
            connection.send_command("HGET", META, "format")
            self._check_format(connection.read_response())
        except BaseException:
            connection.disconnect()
            raise
        return connection

    def _check_format(self, version: bytes | None) -> None:
        if version is not None and int(version) > FORMAT:
            raise CacheFormatError(
                f"{self.address.shown} uses format {int(version)}; this release reads {FORMAT}. "
                "Upgrade fetchonce, or use another Redis database."
            )

    def close(self) -> None:
        """Close the idle connections. In a forked child, redis-py leaves the parent's open."""
        idle, self._idle = self._idle, []
        while idle:
            try:
                idle.pop().disconnect()
            except IndexError:  # Another thread took the last one.
                break


def _packed(command: tuple[Argument, ...]) -> bytes:
    parts = [b"*%d\r\n" % len(command)]
    for argument in command:
        value = argument if isinstance(argument, bytes) else str(argument).encode()
        parts.append(b"$%d\r\n%b\r\n" % (len(value), value))
    return b"".join(parts)


def _pieces(packed: bytes) -> list[memoryview]:
    view = memoryview(packed)
    return [view[start : start + _PIECE_BYTES] for start in range(0, len(view), _PIECE_BYTES)]


_all: WeakSet[RedisLink] = WeakSet()


def _forget_parent() -> None:
    for link in _all:
        link.close()


at_fork(child=_forget_parent)
