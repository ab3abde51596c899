"""What a raw page shows of its scripts, without running them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from xxhash import xxh3_64_hexdigest

if TYPE_CHECKING:
    from turbohtml import Document

_SCRIPT_TYPE = re.compile(r"(?i)\s*(?:module|\S*(?:java|ecma|j)script.*|)\s*")
_WRITES_TEXT = re.compile(
    r"innerHTML|outerHTML|innerText|textContent|document\.write|insertAdjacent|createTextNode"
    r"|attachShadow|replaceChildren|\.(?:append|prepend|html|text)\(|location(?:\.href)?\s*=[^=]"
    r"|location\.(?:replace|assign)|\.(?:after|before)\(|nodeValue|createElement\(.a.\)"
)
_STRING_OR_NAME = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|([A-Za-z_$]+)""")
_CODE_SCANNED = 2000
_CONTAINERS = ("div", "main", "section", "article", "p", "ul", "ol", "table", "tbody")
_PLACEHOLDER = re.compile(r"(?is)\s*+(?:.{0,40}(?:\.\.\.|…|loading|laden|wait).{0,20})?\s*")


class Scripts(NamedTuple):
    mark: str
    """The same for pages that run the same scripts with the same blanks to fill. Empty for none."""
    writes_text: bool
    """Whether an inline script looks as if it changes the page's text."""


def scripts_of(document: Document, resolve: Callable[[str], str | None]) -> Scripts:
    traits, writes_text = set(), False
    for code, source in _scripts(document):
        if source:
            traits.add(resolve(source.partition("?")[0]) or "")
        elif _WRITES_TEXT.search(code):
            traits.add(re.sub(r"\d+", "", code))
            writes_text = True
        else:  # Only its names, since many sites give each page its own settings.
            traits.update(_STRING_OR_NAME.findall(code, 0, _CODE_SCANNED))
    if not traits:
        return Scripts("", False)
    traits.update(f"#{name}" for name in _blanks(document))
    return Scripts(xxh3_64_hexdigest(ascii(sorted(traits)).encode()), writes_text)


def _scripts(document: Document) -> Iterator[tuple[str, str | None]]:
    """The code and the address of each."""
    for element in document.iter_elements(("script", "body")):
        if element.tag == "body":
            yield element.attr("onload") or "", None
        elif _SCRIPT_TYPE.fullmatch(element.attr("type") or ""):
            yield element.text, element.attr("src")


def _blanks(document: Document) -> Iterator[str]:
    """The names of elements that seem to wait for their content."""
    for element in document.select("[id], main"):
        is_leaf = element.tag in _CONTAINERS and element.select_one("*") is None
        if is_leaf and _PLACEHOLDER.fullmatch(element.text):
            yield re.sub(r"\d+", "", element.attr("id") or "")
