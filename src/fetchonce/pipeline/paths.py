"""JSONPath: RFC 9535, and the further forms that Json.NET takes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from fetchonce.extras import needs_extra

_TOKENS = re.compile(
    r"""
      '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | \d+(?:\.\d+)?
    | =~\s*/(?P<pattern>(?:[^/\\]|\\.)*)/(?P<flags>[a-z]*)
    | (?P<operator>===|!==|<>)
    | (?P<dots>\.\.?)(?:(?=\[)|(?P<name>[^\s.\[\]()=<>!|&,'"\\]+))
    | \[\s*(?P<unquoted>[^\W\d]\w*)\s*\]
    """,
    re.VERBOSE,
)
_PLAIN_STEP = re.compile(r"""\[(?:\*|'([^'\\]*)'|(0|-?[1-9][0-9]{0,14}))\]""")
_ROWS = re.compile(rf"\$(?:{_PLAIN_STEP.pattern})*\[\*\]")


class JsonPath:
    def __init__(self, text: str) -> None:
        """Raises `ValueError` if it is not a path."""
        self.text = text
        standard = _standard_form(text.strip())
        self.is_list = "[*]" in standard
        """Whether it is meant to match the rows of a page."""
        self._steps = [
            name if not index else int(index)
            for name, index in (step.groups() for step in _PLAIN_STEP.finditer(standard))
        ]
        # Nearly every path is names, indexes and wildcards, which need no library.
        self.find: Callable[[Any], list[Any]] = self._walk
        self.row_path = self
        """The rows that the matches are members of: `$.a[*]` for `$.a[*].kind`."""
        if (rows := _ROWS.match(standard)) and rows[0] != standard:
            self.row_path = JsonPath(rows[0])
        if _PLAIN_STEP.sub("", standard) != "$":
            with needs_extra("pipeline"):
                from fetchonce.pipeline.path_engine import compile_path
            self.find = compile_path(standard, text)

    def _walk(self, document: object) -> list[Any]:
        nodes = [document]
        for step in self._steps:
            if step is None:
                nodes = [child for node in nodes for child in _children(node)]
            elif isinstance(step, str):
                nodes = [node[step] for node in nodes if isinstance(node, dict) and step in node]
            else:
                lists = (node for node in nodes if isinstance(node, list))
                nodes = [node[step] for node in lists if -len(node) <= step < len(node)]
        return nodes


def _children(node: object) -> Iterable[object]:
    return node if isinstance(node, list) else node.values() if isinstance(node, dict) else ()


def _standard_form(text: str) -> str:
    if not text:
        raise ValueError("the path is empty")
    if not re.match(r"\$(\Z|[\s.\[])", text):
        text = ("$" if text[0] in ".[" else "$.") + text
    return _TOKENS.sub(_standard_token, text)


def _standard_token(token: re.Match[str]) -> str:
    if token["unquoted"]:
        raise ValueError(f"a name in brackets needs quotes: ['{token['unquoted']}']")
    if token["operator"]:
        return "==" if token["operator"] == "===" else "!="
    if token["pattern"] is not None:
        # The library ends a pattern at a slash that has no backslash before it, escaped or not.
        pattern = token["pattern"].replace("\\\\", r"\x5c")
        pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern)
        return f"=~ /{pattern}/{token['flags'].replace('x', '')}"
    if token["dots"]:
        name = token["name"]
        selector = "" if name is None else "[*]" if name == "*" else f"['{name}']"
        return selector if token["dots"] == "." else ".." + selector
    return token[0]
