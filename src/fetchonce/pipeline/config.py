"""A checked config."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from fetchonce.core.secrets import mask_text
from fetchonce.pipeline.css import CssSelector
from fetchonce.pipeline.paths import JsonPath

if TYPE_CHECKING:
    from fetchonce.pipeline.addresses import UriTemplate
    from fetchonce.pipeline.bodies import BodyTemplate
    from fetchonce.pipeline.templates import Template

Selector = JsonPath | CssSelector
PAGE, CURSOR = "page", "cursor"


@dataclass(frozen=True)
class Check:
    selector: Selector
    equals: Template | None


@dataclass(frozen=True)
class Paging:
    start: int
    step: int
    count: int | None
    """None for no cap."""
    next: Selector | Literal["link"] | None
    cursor: Selector | None
    while_: Selector | None

    @cached_property
    def is_open(self) -> bool:
        """Whether the pages say how many there are."""
        return bool(self.next or self.cursor or self.while_)


@dataclass
class Item:
    index: int
    uri: UriTemplate
    method: str
    headers: dict[str, Template]
    body: BodyTemplate | None
    output: Template | None
    min_bytes: int
    checks: list[Check]
    paging: Paging
    extractions: list[tuple[str, Selector]]
    additions: list[tuple[str, list[object]]]
    options: dict[str, Any]
    loops: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each collection, outermost first: the references to it, and the field that each names."""

    @property
    def shown(self) -> str:
        return mask_text(self.uri.template.text)

    @property
    def body_templates(self) -> list[Template]:
        return self.body.templates if self.body else []

    @property
    def request_templates(self) -> list[Template]:
        return [self.uri.template, *self.body_templates, *self.headers.values()]

    @cached_property
    def sent_references(self) -> list[str]:
        names = (name for template in self.request_templates for name in template.references)
        return list(dict.fromkeys(names))

    @cached_property
    def references_beside_uri(self) -> list[str]:
        return [name for template in self.request_templates[1:] for name in template.references]

    @cached_property
    def signature(self) -> str:
        """What tells this item's request for a URL from another item's."""
        headers = {name: template.text for name, template in self.headers.items()}
        return ascii(
            (self.method, headers, self.body and self.body.given, self.options.get("render"))
        )

    @cached_property
    def selectors(self) -> list[Selector]:
        paging = self.paging
        every = [paging.next, paging.cursor, paging.while_]
        every += [check.selector for check in self.checks]
        every += [selector for _, selector in self.extractions]
        return [selector for selector in every if isinstance(selector, Selector)]


@dataclass
class Config:
    source: str
    """The file's path, or a word for a dict."""
    document: dict[str, Any]
    """The keys that a worker needs, from which it makes the same items."""
    data_path: str
    calls_per_minute: float | None
    skip_fetch: bool
    concurrency: int
    options: dict[str, Any]
    items: list[Item]
    fields: dict[str, list[str]]
    """For each collection that is referred to, the fields that are. "" is the whole value."""
    variables: dict[str, str]
    """The names of the `${VARIABLES}`, each with the place of its first use."""
