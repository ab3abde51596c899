"""What a request's body contributes to its key, and whether it can be a read at all."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from fetchonce.core.secrets import is_password
from fetchonce.core.urls import split_query

_PASSWORD_IN_TEXT = r"(?i)pass(word|wd|phrase)\w*\\?[\"']?\s*[:=>]"
_MUTATION = r"(?:^|\})\s*(?:#.*\s*)*+mutation\b\s*[\w({@]"


class _IsWrite(Exception):
    pass


class _Number(str):
    """A JSON number as written, since floats would merge numbers that differ."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def canonical_body(
    body: bytes, content_type: str, leave_out: Callable[[str], bool]
) -> bytes | None:
    """The body in a form that equal requests share, or None if it must be sent as a write."""
    media_type = content_type.partition(";")[0].strip().lower()
    text = body.decode(errors="surrogateescape")
    try:
        if media_type.startswith("multipart/"):
            canonical = _multipart(text, content_type, leave_out)
        elif text.lstrip()[:1] in ("{", "[") and (parsed := _json(text, leave_out)) is not None:
            canonical = parsed
        elif media_type in ("application/x-www-form-urlencoded", "") and "=" in text:
            fields = split_query(text)
            canonical = "&".join(field for name, field in fields if _counts(name, leave_out))
        else:
            _check_query_text(text)
            canonical = text
    except _IsWrite:
        return None
    return f"{media_type}\n{canonical}".encode(errors="surrogateescape")


def _counts(name: str, leave_out: Callable[[str], bool]) -> bool:
    if is_password(name):
        raise _IsWrite
    return not leave_out(name)


def _check_query_text(text: str) -> None:
    """GraphQL and XML name their fields inside the text."""
    if re.search(_PASSWORD_IN_TEXT, text) or re.search(_MUTATION, text):
        raise _IsWrite


def _json(text: str, leave_out: Callable[[str], bool]) -> str | None:
    def members(pairs: list[tuple[str, object]]) -> tuple[tuple[str, object], ...]:
        for name, value in pairs:
            if name == "query" and isinstance(value, str):
                _check_query_text(value)
        kept = [pair for pair in pairs if _counts(pair[0], leave_out)]
        return tuple(sorted(kept, key=lambda pair: pair[0]))

    try:
        return ascii(
            json.loads(text, object_pairs_hook=members, parse_float=_Number, parse_int=_Number)
        )
    except (ValueError, RecursionError):
        return None


def _multipart(text: str, content_type: str, leave_out: Callable[[str], bool]) -> str:
    boundary = re.search(r'(?i)boundary="?([^";]+)', content_type)
    if boundary is None:
        return text
    kept = []
    for part in text.split(f"--{boundary[1]}"):
        name = re.search(r'(?i)[; ]name="?([^";\r]*)', part.partition("\r\n\r\n")[0])
        if name is None or _counts(name[1], leave_out):
            kept.append(f"{len(part)}:{part}")
    return "".join(kept)
