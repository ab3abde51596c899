"""The rules that turn text into words."""

from __future__ import annotations

import re
import string
import unicodedata
from collections import Counter

from icu4py.breakers import WordBreaker

MAX_WORD_LENGTH = 100
_JOINERS = "-‐‑'’"
_ZERO_WIDTH_SPACE = "\u200b"
_MAX_REMEMBERED = 150_000
_CHUNK = re.compile(rb"(?s).{1,500000}\S*")
"""A list of tokens takes ten times the memory of their text."""
_COMMON_EDGES = string.digits + "-'“”„‘’«»¶，。、：（）「」"

# Thai, Lao, Myanmar, Khmer, kana and Han. A bound keeps the dictionary search short.
_UNSPACED_RUN = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af]{1,2000})"
)
_ASCII = bytes(range(128))
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u2060\ufeff]")


class _Separators(dict[int, int | None]):
    """A table for `str.translate`: what parts words becomes a space, and what is unseen goes."""

    def __missing__(self, code: int) -> int | None:
        char = chr(code)
        category = unicodedata.category(char)
        if char == _ZERO_WIDTH_SPACE or (
            char not in _JOINERS and (category[0] in "PS" or category == "Cc")
        ):
            self[code] = ord(" ")
        else:
            self[code] = None if category == "Cf" else code
        return self[code]


class _WordsByToken(dict[bytes, str]):
    """Most tokens have been seen before, so that counting a page is one look-up for each.

    Nearly all are one word. Several have spaces between them, and none is the empty string.
    """

    def __missing__(self, token: bytes) -> str:
        core = token.decode().strip(_COMMON_EDGES)
        if core.isalpha() and len(core) <= MAX_WORD_LENGTH:
            words = _normalised(core)
        else:
            words = " ".join(_words_in_spaced(core))
        if len(token) <= MAX_WORD_LENGTH:
            self[token] = words
        return words


_SEPARATORS = _Separators()
_FOLDED_ASCII = _ASCII.decode().translate(_SEPARATORS).lower().encode() + bytes(range(128, 256))
"""For `bytes.translate`, which is quick, and leaves half as many distinct tokens."""
_words_by_token = _WordsByToken()


def count_words(text: str) -> tuple[Counter[str], bytes]:
    """How often each word occurs, and the text in UTF-8 with single spaces."""
    counts: Counter[str] = Counter()
    spaced = []
    for chunk in _CHUNK.finditer(text.encode(errors="replace")):
        if len(_words_by_token) > _MAX_REMEMBERED:
            _words_by_token.clear()
        spaced.append(b" ".join(chunk[0].split()))
        tokens = _with_spaces(spaced[-1]).translate(_FOLDED_ASCII).split()
        counts.update(map(_words_by_token.__getitem__, tokens))
    del counts[""]
    for several in [words for words in counts if " " in words]:
        times = counts.pop(several)
        for word in several.split():
            counts[word] = counts.get(word, 0) + times
    return counts, b" ".join(spaced)


def words_in(text: str) -> tuple[str, ...]:
    return _words_in_spaced(_with_spaces(text.encode(errors="replace")).decode())


def _with_spaces(text: bytes) -> bytes:
    """The text with spaces between the words of scripts that are written without them."""
    beyond_ascii = text.translate(None, _ASCII).decode()  # Less to search.
    if not _UNSPACED_RUN.search(beyond_ascii):
        return text
    parts = _UNSPACED_RUN.split(unicodedata.normalize("NFC", _INVISIBLE.sub("", text.decode())))
    # One breaker for all runs, since making one takes longer than most runs do.
    broken = " ".join(WordBreaker("\n".join(parts[1::2]), "und"))
    parts[1::2] = broken.split("\n")
    return " ".join(parts).encode()


def _words_in_spaced(text: str) -> tuple[str, ...]:
    pieces = unicodedata.normalize("NFC", text.translate(_SEPARATORS)).split()
    return tuple(filter(None, map(_word, pieces)))


def _normalised(word: str) -> str:
    return unicodedata.normalize("NFC", word.lower())


def _word(piece: str) -> str | None:
    if not piece.isalpha():
        piece = _trimmed(piece)
        if not all(char.isalpha() or char in _JOINERS or _is_mark(char) for char in piece):
            return None
    return _normalised(piece) if len(piece) <= MAX_WORD_LENGTH else None


def _trimmed(piece: str) -> str:
    """From the first letter to the last, with the marks that belong to that one."""
    start, end = 0, len(piece)
    while start < end and not piece[start].isalpha():
        start += 1
    while end > start and not piece[end - 1].isalpha():
        end -= 1
    while end < len(piece) and _is_mark(piece[end]):
        end += 1
    return piece[start:end]


def _is_mark(char: str) -> bool:
    return unicodedata.category(char)[0] == "M"
