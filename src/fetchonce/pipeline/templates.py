"""Text with `{references}` to downloaded values and `${VARIABLES}` of the environment."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from urllib.parse import quote

Values = Mapping[str, str]
"""What each reference stands for in one download, by its name as written."""

_SLOT = re.compile(
    r"\$(?P<escaped>\$\{\w+\})|\{(?P<doubled>\{[\w.-]+\})\}|(?P<dollar>\$)?\{(?P<name>[^{}]*)\}"
)


@dataclass(frozen=True)
class Slot:
    name: str
    is_variable: bool

    def __str__(self) -> str:
        return "$" * self.is_variable + f"{{{self.name}}}"


class Template:
    """It is filled in one pass, so what a value holds is never taken for a slot."""

    def __init__(self, text: str, known: Collection[str] = (), *, is_code: bool = False) -> None:
        """In `is_code`, such as GraphQL, braces with spaces inside are no slot."""
        self.text = text
        self.literals = [""]
        """The text before each slot, and after the last."""
        self.slots: list[Slot] = []
        name_form = r"[^\W\d][\w.-]*" if is_code else r"[\w. -]+"
        position = 0
        for match in _SLOT.finditer(text):
            self.literals[-1] += text[position : match.start()]
            position, name = match.end(), match["name"]
            if match["dollar"] and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"{match[0]} is not a variable; write one as ${{NAME}}")
            if name is not None and (name in known or re.fullmatch(name_form, name)):
                self.slots.append(Slot(name, bool(match["dollar"])))
                self.literals.append("")
            else:
                self.literals[-1] += match["escaped"] or match["doubled"] or match[0]
        self.literals[-1] += text[position:]
        self.references = [slot.name for slot in self.slots if not slot.is_variable]
        self.variables = [slot.name for slot in self.slots if slot.is_variable]

    def join(self, fillings: list[str]) -> str:
        """The text with one of these in each slot."""
        text = self.literals[0]
        for index, filling in enumerate(fillings, 1):
            text += filling + self.literals[index]
        return text

    def fillings(self, values: Values, variables: Values) -> list[str]:
        return [(variables if slot.is_variable else values)[slot.name] for slot in self.slots]

    def fill(self, values: Values, variables: Values, encode: Callable[[str], str] = str) -> str:
        return self.join([encode(filling) for filling in self.fillings(values, variables)])


def percent_encoded(text: str, safe: str = "") -> str:
    if text.isalnum() and text.isascii():
        return text
    return quote(text, safe, errors="surrogatepass")
