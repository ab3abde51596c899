"""Tying an item's references to collections, and refusing those that could not work."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from fetchonce.core.wording import closest
from fetchonce.pipeline.config import CURSOR, PAGE

if TYPE_CHECKING:
    from fetchonce.pipeline.config import Item
    from fetchonce.pipeline.sections import Section
    from fetchonce.pipeline.templates import Template


def split_reference(name: str, collections: Collection[str]) -> tuple[str, str] | None:
    """The collection and the field that a reference names. A collection's name may have dots."""
    collection = name
    while collection and collection not in collections:
        collection = collection.rpartition(".")[0]
    return (collection, name[len(collection) + 1 :]) if collection else None


def bind_references(
    item: Item, section: Section, earlier: Collection[str], every: Collection[str]
) -> None:
    """Fill in `item.loops`. `earlier` are the collections that the items before it fill."""
    built_in = [PAGE, CURSOR] if item.paging.cursor else [PAGE]

    def bind(key: str, template: Template, *, is_sent: bool) -> None:
        for name in template.references:
            if name in built_in:
                is_counted = item.paging.is_open or name in item.sent_references
            elif found := split_reference(name, earlier):
                is_counted = is_sent or found[0] in item.loops
                item.loops.setdefault(found[0], {})[name] = found[1]
            else:
                hint = _hint(name, [*built_in, *earlier], every, key)
                raise section.error(key, f"unknown reference {{{name}}}; {hint}")
            if not is_counted:
                raise section.error(key, f"{{{name}}} is used here, but not in the request")
        if template.variables and not is_sent:
            raise section.error(key, f"${{{template.variables[0]}}} is only for the request")

    bind("uri", item.uri.template, is_sent=True)
    for template in item.body_templates:
        bind("body", template, is_sent=True)
    for header, template in item.headers.items():
        bind(f"headers.{header}", template, is_sent=True)
    for index, check in enumerate(item.checks):
        if check.equals:
            bind(f"checks[{index}].equals", check.equals, is_sent=False)
    _check_paging(item, section)
    if item.output:
        bind("output", item.output, is_sent=False)
        if lacking := _lacking_in_output(item, item.output.references):
            cause = f"it lacks {{{lacking}}}, so several downloads would share one file"
            raise section.error("output", cause)


def _hint(name: str, known: list[str], every: Collection[str], key: str) -> str:
    if split_reference(name, every):
        return "no item before this one fills that collection"
    if name == CURSOR:
        return 'it needs "cursor", the path of the next cursor'
    collection, dot, field = name.partition(".")
    if meant := closest(collection, known):
        return f"did you mean {{{meant}{dot}{field}}}?"
    listed = "there are: " + ", ".join(f"{{{other}}}" for other in known)
    return listed + (f". For the text itself, write {{{{{name}}}}}" if key == "body" else "")


def _check_paging(item: Item, section: Section) -> None:
    paging, sent = item.paging, item.sent_references
    if paging.next and paging.cursor:
        raise section.error("", 'give "next" or "cursor", not both')
    if paging.cursor and CURSOR not in sent:
        raise section.error("cursor", "the request has no {cursor} to fill")
    if paging.while_ and not (paging.next or paging.cursor or PAGE in sent):
        raise section.error("while", "the request has no {page}, so every page would be the same")
    if not paging.step and paging.count != 1 and (paging.is_open or PAGE in sent):
        raise section.error("pageIncrement", "with 0, every page would be the same")
    if not (paging.is_open or PAGE in sent or paging.count == 1):
        section.warn("pageCount", "it has no effect, since the request has no {page}")


def _lacking_in_output(item: Item, named: list[str]) -> str | None:
    """A reference in a header need not be in the name, since it is often a token."""
    needed = [name for t in (item.uri.template, *item.body_templates) for name in t.references]
    is_paged = item.paging.count != 1 and (item.paging.is_open or PAGE in item.sent_references)
    if is_paged and not (PAGE in named or (item.paging.cursor and CURSOR in named)):
        return PAGE
    for references in item.loops.values():
        # Another field may name the file, as {repo.name} does for {repo.url}.
        if not any(name in named and name not in needed for name in references):
            for name in references:
                if name in needed and name not in named:
                    return name
    return None
