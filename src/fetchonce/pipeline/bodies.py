"""An item's `body`, with each value written as its format requires."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from fetchonce.client.bodies import FORM
from fetchonce.pipeline.templates import Template, Values, percent_encoded
from fetchonce.pipeline.values import as_text

_JSON = "application/json"
_JSON_SCALAR = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class BodyTemplate:
    def __init__(
        self, body: object, content_type: str | None, new_template: Callable[[str], Template]
    ) -> None:
        """`body` is text, or the data of a JSON document or a form."""
        self.given = body
        self.templates: list[Template] = []
        self._new_template = new_template
        self.content_type = content_type or _guessed_type(body)
        self._format = self.content_type.partition(";")[0].strip().lower()
        self._shape = self._compile(body)
        if self._format == FORM and isinstance(body, list):
            raise ValueError("a form is an object or text, not a list")

    def _compile(self, value: object) -> object:
        if isinstance(value, str):
            self.templates.append(self._new_template(value))
            return self.templates[-1]
        if isinstance(value, dict):
            return {self._compile(key): self._compile(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self._compile(member) for member in value]
        if not isinstance(value, int | float | None):
            raise ValueError(f"JSON has no {type(value).__name__}")
        return value

    def fill(self, values: Values, variables: Values) -> bytes:
        if isinstance(self._shape, Template):
            text = self._fill_text(self._shape, values, variables)
        else:
            data = _filled(self._shape, values, variables)
            is_form = self._format == FORM and isinstance(data, dict)
            text = _form(data) if is_form and isinstance(data, dict) else json.dumps(data)
        return text.encode(errors="replace")

    def _fill_text(self, template: Template, values: Values, variables: Values) -> str:
        if self._format.endswith("json"):
            return _fill_json_text(template, template.fillings(values, variables))
        if self._format.endswith("xml"):
            from html import escape

            return template.fill(values, variables, escape)
        return template.fill(values, variables, percent_encoded if self._format == FORM else str)


def _guessed_type(body: object) -> str:
    if not isinstance(body, str) or re.match(r'\s*(\{\s*["}]|\[)', body):
        return _JSON
    if body.lstrip().startswith("<"):
        return "application/xml"
    return FORM if re.match(r"[^\s=&]+=", body) else "text/plain; charset=utf-8"


def _filled(shape: object, values: Values, variables: Values) -> object:
    if isinstance(shape, Template):
        return shape.fill(values, variables)
    if isinstance(shape, dict):
        return {
            _filled(key, values, variables): _filled(member, values, variables)
            for key, member in shape.items()
        }
    if isinstance(shape, list):
        return [_filled(member, values, variables) for member in shape]
    return shape


def _form(fields: dict[str, object]) -> str:
    return "&".join(
        f"{percent_encoded(name)}={percent_encoded(as_text(value))}"
        for name, given in fields.items()
        for value in (given if isinstance(given, list) else [given])
    )


def _fill_json_text(template: Template, fillings: list[str]) -> str:
    """Inside quotes a value is escaped. Outside them it is a number if it looks like one."""
    written, is_quoted = [], False
    for before, filling in zip(template.literals, fillings, strict=False):
        is_quoted ^= re.sub(r"\\.", "", before).count('"') % 2 == 1
        if is_quoted:
            written.append(json.dumps(filling)[1:-1])
        else:
            written.append(filling if _JSON_SCALAR.fullmatch(filling) else json.dumps(filling))
    return template.join(written)
