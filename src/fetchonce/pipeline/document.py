"""A config file's text as data: JSON with comments and trailing commas, or YAML."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from fetchonce import log
from fetchonce.extras import needs_extra
from fetchonce.pipeline.errors import ConfigError
from fetchonce.pipeline.values import WrittenFloat

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 5_000_000
"""Counted with YAML's aliases written out, so that a small file cannot stand for a vast one."""

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def read_document(path: str) -> object:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: a config may have {MAX_BYTES >> 20} MiB at most")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line}: this is not UTF-8; save it as UTF-8") from None
    if not text.strip():
        raise ConfigError(f"{path}: the file is empty; --generateConfig writes one to start from")
    try:
        if not is_yaml(path):
            return _parse_json(text, path)
        with needs_extra("pipeline"):
            from fetchonce.pipeline.yaml_document import parse_yaml
        return parse_yaml(text, path)
    except RecursionError:
        raise _too_deep(path) from None
    except ConfigError:
        raise
    except ValueError as error:  # Python refuses a number of thousands of digits.
        raise ConfigError(f"{path}: {str(error).partition(';')[0]}") from None


def _parse_json(text: str, path: str) -> object:
    bare = _LAST_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    try:
        return json.loads(
            bare,
            strict=False,
            parse_float=WrittenFloat,
            object_pairs_hook=lambda pairs: mapping_of(pairs, path),
        )
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 1]
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        cause = cause[0].lower() + cause[1:] + (f", at {found!r}" if found else ", at the end")
        if re.match(r"\s*(---|#|\w+:)", text):
            cause += "; the name of a YAML file must end in .yaml"
        raise ConfigError(f"{path}: line {error.lineno}, column {error.colno}: {cause}") from None


def _blank(match: re.Match[str]) -> str:
    """Spaces in place of what JSON lacks, so that an error's line and column stay true."""
    is_unclosed = match[0].startswith("/*") and not match[0].endswith("*/")
    return match[0] if match[1] is None or is_unclosed else re.sub(r"[^\n]", " ", match[1])


def mapping_of(pairs: Iterable[tuple[str, object]], path: str) -> dict[str, object]:
    mapping: dict[str, object] = {}
    for key, value in pairs:
        if key in mapping:
            log.warn(f"{path}: the key {key!r} is given twice; the last one counts")
        mapping[key] = value
    return mapping


def plain_copy(document: object, source: str) -> Any:
    """The document in dicts with text keys and lists, once it is known to be within the limits."""
    copies: dict[int, tuple[object, int]] = {}

    def copy(value: object, depth: int) -> tuple[object, int]:
        if not isinstance(value, Mapping | list | tuple):
            return value, 1
        if depth > MAX_DEPTH:
            raise _too_deep(source)
        if len(value) > MAX_VALUES:
            raise _too_many(source)
        if id(value) not in copies:
            given = value.values() if isinstance(value, Mapping) else value
            sized = [copy(member, depth + 1) for member in given]
            members, size = [member for member, _ in sized], 1 + sum(size for _, size in sized)
            if size > MAX_VALUES:
                raise _too_many(source)
            keys = map(str, value) if isinstance(value, Mapping) else None
            copies[id(value)] = dict(zip(keys, members, strict=True)) if keys else members, size
        return copies[id(value)]

    return copy(document, 0)[0]


def _too_many(source: str) -> ConfigError:
    return ConfigError(f"{source}: a config may hold {MAX_VALUES:,} values at most")


def _too_deep(source: str) -> ConfigError:
    return ConfigError(f"{source}: a config may be nested {MAX_DEPTH} levels deep at most")
