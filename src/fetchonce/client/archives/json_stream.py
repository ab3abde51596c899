"""One list of a JSON document that is too large to hold, item by item."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from fetchonce.client.archives.capture import Damaged
from fetchonce.core.units import format_size

_PIECE_CHARS = 2**18
# This close to the end of what has been read, a number, an escape or a word may yet go on.
_MARGIN = 16
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class JsonStream:
    def __init__(self, file: TextIO, max_chars: int) -> None:
        """No value may be longer than `max_chars`."""
        self._file, self._max_chars = file, max_chars
        self._text, self._at = "", 0
        self.has_list = False

    def items(self, path: Sequence[str]) -> Iterator[Any]:
        """The items of the list that these names lead to. All the rest is checked too."""
        if not self._peek():
            raise Damaged("it is empty")
        yield from self._walk(path)
        if self._peek():
            raise Damaged("it goes on after the end of its JSON")

    def _walk(self, path: Sequence[str]) -> Iterator[Any]:
        if self._peek() != ("{" if path else "["):
            self._value()
        elif path:
            for _ in self._members("{", "}"):
                name = self._value()
                self._take(":")
                if name == path[0]:
                    yield from self._walk(path[1:])
                else:
                    self._value()
        else:
            self.has_list = True
            yield from (self._value() for _ in self._members("[", "]"))

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member, for the caller to read it."""
        self._take(opening)
        if self._peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if error.pos < len(self._text) - _MARGIN and "Unterminated" not in error.msg:
                    near = self._text[error.pos : error.pos + _MARGIN]
                    raise Damaged(f"it is not valid JSON at {near!r}") from None
                if not self._read_on():
                    raise Damaged("it is cut off, or its end is not valid JSON") from None
            except RecursionError:
                raise Damaged("it is nested too deeply") from None
            except ValueError as error:  # A number of thousands of digits.
                raise Damaged(f"it is not valid JSON ({str(error).partition(';')[0]})") from None
            else:
                if end < len(self._text) - _MARGIN or not self._read_on():
                    self._at = end
                    return value

    def _take(self, expected: str) -> str:
        if not (char := self._peek()):
            raise Damaged("it is cut off")
        if char not in expected:
            raise Damaged(f"it is not valid JSON at {self._text[self._at : self._at + _MARGIN]!r}")
        self._at += 1
        return char

    def _peek(self) -> str:
        """The next character other than white space, or none at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _read_on(self) -> bool:
        """Doubles what is held of a large value, so that it is parsed only a few times."""
        held = len(self._text) - self._at
        if held > self._max_chars:
            limit = format_size(self._max_chars)
            raise Damaged(f"it has an entry of over {limit}, which needs a higher max_body")
        if piece := self._file.read(max(_PIECE_CHARS, min(held, self._max_chars - held))):
            self._text, self._at = self._text[self._at :] + piece, 0
        return bool(piece)
