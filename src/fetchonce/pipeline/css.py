"""CSS selectors for HTML, with the `::attr(name)` and `::text` that scrapers know."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fetchonce.extras import needs_extra

if TYPE_CHECKING:
    from turbohtml import Document, Element

PSEUDO_ELEMENT = re.compile(r"""::(?:text|attr\(\s*['"]?([^\s'"()]+)['"]?\s*\))(?=\s*(?:,|\Z))""")


def parse_html(markup: str | bytes) -> Document:
    with needs_extra("pipeline"):
        import turbohtml
    return turbohtml.parse(markup, positions=False)


class CssSelector:
    is_list = True

    def __init__(self, text: str) -> None:
        """Raises `ValueError` if it is not a selector."""
        self.text = text
        wanted = {name.lower() for name in PSEUDO_ELEMENT.findall(text)}
        if len(wanted) > 1:
            raise ValueError(f"{text!r} asks for several things; give each its own entry")
        self._attribute = wanted.pop() if wanted else ""
        self._selector = PSEUDO_ELEMENT.sub("", text).strip() or "*"
        parse_html("").select(self._selector if text.strip() else text)

    def find(self, document: Document) -> list[str]:
        found = map(self._value, document.select(self._selector))
        return [value.strip() for value in found if value is not None]

    def _value(self, element: Element) -> str | None:
        return element.attr(self._attribute) if self._attribute else " ".join(element.text.split())
