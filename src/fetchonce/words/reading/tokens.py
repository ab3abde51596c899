"""The rules that turn text into words."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter

from icu4py.breakers import WordBreaker

MAX_WORD_LENGTH = 100
_JOINERS = "-‐‑'’"
_ZERO_WIDTH_SPACE = "\u200b"
_MAX_REMEMBERED = 100_000

# Thai, Lao, Myanmar, Khmer, kana and Han. A bound keeps the dictionary search short.
_UNSPACED_RUN = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af]{1,2000}"
)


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


_SEPARATORS = _Separators()
_remembered: dict[str, tuple[str, ...]] = {}


def count_words(tokens: list[str]) -> dict[str, int]:
    """How often each word occurs in a text that was split on whitespace."""
    if len(_remembered) > _MAX_REMEMBERED:
        _remembered.clear()
    counts: dict[str, int] = {}
    for token, times in Counter(tokens).items():
        words = _remembered.get(token)
        if words is None:
            words = words_in(token)
            if len(token) <= MAX_WORD_LENGTH:
                _remembered[token] = words
        for word in words:
            counts[word] = counts.get(word, 0) + times
    return counts


def words_in(text: str) -> tuple[str, ...]:
    text = text.translate(_SEPARATORS)
    if not text.isascii():
        text = _UNSPACED_RUN.sub(_spaced, unicodedata.normalize("NFC", text))
    return tuple(filter(None, map(_word, text.split())))


def _spaced(run: re.Match[str]) -> str:
    return f" {' '.join(WordBreaker(run[0], 'und'))} "


def _word(piece: str) -> str | None:
    if not piece.isalpha():
        piece = _trimmed(piece)
        if not all(char.isalpha() or char in _JOINERS or _is_mark(char) for char in piece):
            return None
    return unicodedata.normalize("NFC", piece.lower()) if len(piece) <= MAX_WORD_LENGTH else None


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
