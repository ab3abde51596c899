"""JSON values as the text that goes into URLs and file names."""

from __future__ import annotations

import json
from typing import Self

_MAX_PLAIN_DIGITS = 100


class WrittenFloat(float):
    """A number with a point or an exponent, which remembers the digits that a float would lose."""

    __slots__ = ("written",)
    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value)
    if value is None:
        return ""
    if isinstance(value, float):
        return _plain(value.written if isinstance(value, WrittenFloat) else repr(value))
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _plain(written: str) -> str:
    from decimal import Context, Decimal

    number = Decimal(written, Context(traps=[]))
    if not number.is_finite() or abs(number.adjusted()) > _MAX_PLAIN_DIGITS:
        return written
    digits = format(number, "f")
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def field_text(value: object, field: str) -> str | None:
    """The text of a field such as `owner.id`, or for "" of the whole value. None if it has none."""
    if not field:
        return as_text(value)
    if isinstance(value, list):
        value = {str(index): member for index, member in enumerate(value)}
    if not isinstance(value, dict):
        return None
    if field in value:
        return as_text(value[field])
    name, _, rest = field.partition(".")
    return field_text(value[name], rest) if name in value else None
