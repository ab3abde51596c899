"""Text as short lines that are worth comparing, however it was minified.

Every break depends only on the text around it, so that an insertion moves no later break.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from zlib import crc32

_LONG_LINE = 160
_MAX_INDENT = 20
# A string may lack its end, so that no input makes a pattern scan the rest of it again and again.
_JSON_STRING = r'"(?:[^"\\]++|\\.?)*+"?'
_JSON_SCALAR = rf'{_JSON_STRING}|[\[{{]\s*+[\]}}]|[^\s"\[\]{{}},]++'
_JSON_LINE = re.compile(
    rf"(?:({_JSON_STRING})\s*+:\s*+)?(?:({_JSON_SCALAR})|([\[{{])|[\]}}])", re.S
)
_BEFORE_TAG = re.compile(r"(?=<[A-Za-z!?])|(?<=>)(?=</)")
_CLAUSE = re.compile(r"(?<=[;{}。])|(?<=[.!?] )")
_WORD = re.compile(r"[^\s,]{0,40}[\s,]?")


def is_text(text: str) -> bool:
    start = text[:4096]
    return "\0" not in start and start.count("\ufffd") <= max(3, len(start) // 10)


def outliner(content_type: str, sample: str) -> Callable[[str], list[str]]:
    """The way to cut up a body. Servers often name the wrong type, so the body has a say."""
    start, content_type = sample.lstrip()[:200], content_type.lower()
    if "json" in content_type or re.match(r'\{\s*["}]|\[\s*(["{\[\]]|[-\d.]+\s*[,\]])', start):
        return lambda text: _shortened(_json_lines(text))
    if re.search("html|xml", content_type) or start.startswith("<"):
        return lambda text: _shortened(_markup_lines(text))
    return lambda text: _shortened(text.replace("\r\n", "\n").removesuffix("\n").split("\n"))


def _json_lines(text: str) -> Iterator[str]:
    """Values stay as they are written, and no comma marks the last one as changed by the next."""
    depth, indent = 0, ""
    for line in _JSON_LINE.finditer(text):
        name, scalar, opening = line.groups()
        start = indent if name is None else f"{indent}{_unescaped(name)}: "
        if scalar is not None:
            yield start + _unescaped(scalar)
            continue
        depth = depth + 1 if opening else max(depth - 1, 0)
        indent = "  " * min(depth, _MAX_INDENT)
        yield start + opening if opening else indent + line[0]


def _unescaped(token: str) -> str:
    """Many servers write every letter beyond ASCII as an escape, which nobody can read."""
    if "\\u" not in token:
        return token
    import json

    try:
        return json.dumps(json.loads(token), ensure_ascii=False)
    except ValueError:
        return token


def _markup_lines(text: str) -> Iterator[str]:
    for part in _BEFORE_TAG.split(text):
        yield from filter(None, map(str.strip, part.split("\n")))


def _shortened(lines: Iterable[str]) -> list[str]:
    short = []
    for line in lines:
        if len(line) <= _LONG_LINE:
            short.append(line)
            continue
        for clause in filter(None, _CLAUSE.split(line)):
            short += [clause] if len(clause) <= _LONG_LINE else _phrases(clause)
    return short


def _phrases(clause: str) -> Iterator[str]:
    """About one word in eight ends a phrase, by its hash."""
    phrase = ""
    for word in _WORD.findall(clause):
        phrase += word
        if phrase and (len(phrase) > _LONG_LINE or crc32(word.encode(errors="replace")) % 8 == 0):
            yield phrase
            phrase = ""
    if phrase:
        yield phrase
