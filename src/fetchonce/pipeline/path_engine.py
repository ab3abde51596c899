"""python-jsonpath, set to compare as Json.NET does."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from jsonpath import JSONPathEnvironment, JSONPathError, Lexer, NodeList, Parser
from jsonpath.filter import UNDEFINED, BaseExpression, IntegerLiteral
from jsonpath.stream import TokenStream

from fetchonce.pipeline.errors import Failure


class _Lexer(Lexer):
    def compile_strict_rules(self) -> re.Pattern[str]:
        return self.compile_rules()  # Only these have `=~`.


class _Parser(Parser):
    def parse_integer_literal(self, stream: TokenStream) -> BaseExpression:
        # The library goes through a float, which changes a large id.
        written = stream.current().value
        literal = super().parse_integer_literal(stream)
        return literal if "e" in written.lower() else IntegerLiteral(value=int(written))


class _Environment(JSONPathEnvironment):
    lexer_class = _Lexer
    parser_class = _Parser

    def compare(self, left: object, operator: str, right: object) -> bool:
        if operator in ("&&", "||"):
            return super().compare(left, operator, right)
        return any(
            self._holds(one, operator, other) for one in _values(left) for other in _values(right)
        )

    def _holds(self, left: object, operator: str, right: object) -> bool:
        if isinstance(right, re.Pattern):
            return isinstance(left, str) and right.search(left) is not None
        return super().compare(left, operator, right)


def _values(side: object) -> list[object]:
    """A comparison holds if it does for any of these, and so never for a missing member."""
    if isinstance(side, NodeList):
        return side.values()
    return [] if side is UNDEFINED else [side]


# The check of types would refuse `@.tags[*] == 'a'`.
_ENVIRONMENT = _Environment(strict=True, well_typed=False)


def compile_path(standard: str, written: str) -> Callable[[Any], list[Any]]:
    try:
        path = _ENVIRONMENT.compile(standard)
    except (JSONPathError, re.error, ValueError, KeyError, OverflowError) as error:
        cause = error.args[0] if error.args else "it is malformed"
        raise ValueError(f"{written!r} is not a JSONPath: {cause}") from None

    def find(document: Any) -> list[Any]:
        try:
            # The library would parse a document that is a string once more.
            matches = path.finditer(None if isinstance(document, str) else document)
            # It slices strings too, which neither the RFC nor Json.NET does.
            return [m.obj for m in matches if not (m.parent and isinstance(m.parent.obj, str))]
        except (JSONPathError, TypeError) as error:
            raise Failure(f"{written} cannot be applied: {error.args[0]}") from None

    return find
