"""From a file or a dict to a checked `Config`. Every mistake in it is found here."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from fetchonce import log
from fetchonce.client.arguments import Template as RequestTemplate
from fetchonce.core.options import OPTION_NAMES, parse_option
from fetchonce.pipeline.addresses import UriTemplate
from fetchonce.pipeline.bodies import BodyTemplate
from fetchonce.pipeline.config import CURSOR, PAGE, Check, Config, Item, Paging, Selector
from fetchonce.pipeline.css import PSEUDO_ELEMENT, CssSelector
from fetchonce.pipeline.document import plain_copy, read_document
from fetchonce.pipeline.errors import ConfigError
from fetchonce.pipeline.paths import JsonPath
from fetchonce.pipeline.references import bind_references, split_reference
from fetchonce.pipeline.sections import (
    Section,
    as_count,
    as_integer,
    as_list,
    as_number,
    as_string,
    as_switch,
    described,
)
from fetchonce.pipeline.templates import Template
from fetchonce.pipeline.values import WrittenFloat, as_text
from fetchonce.terminal import printable

DEFAULT_CONCURRENCY, MAX_CONCURRENCY = 6, 256

REQUEST_KEYS = ("method", "headers", "body")
CONFIG_OPTIONS = tuple(name for name in OPTION_NAMES if name != "secrets")
ITEM_OPTIONS = ("ttl", "reject", "render", "retries", "timeout")
CONFIG_KEYS = (
    *("$schema", "dataPath", "callRatePerMin", "skipFetch", "concurrency", "items"),
    *REQUEST_KEYS,
    *CONFIG_OPTIONS,
)
ITEM_KEYS = (
    *("uri", "output", "sanityCheckSize", "checks", "extractCollection", "addToCollection"),
    *("pageStart", "pageIncrement", "pageInterval", "pageCount", "next", "cursor", "while"),
    *REQUEST_KEYS,
    *ITEM_OPTIONS,
)


def load_config(config: str | os.PathLike[str] | Mapping[str, Any]) -> Config:
    if isinstance(config, Mapping):
        return parse_config(config, "config")
    if not isinstance(config, str | os.PathLike):
        raise ConfigError(f"a config is a path or a dict, not {type(config).__name__}")
    return parse_config(read_document(os.fspath(config)), os.fspath(config))


def parse_config(document: object, source: str, *, on_worker: bool = False) -> Config:
    """A worker repeats no warning, and reads no option here, since some name files."""

    def warn(text: str) -> None:
        if not on_worker:
            log.warn(printable(text))

    top = Section(plain_copy(document, source), CONFIG_KEYS, source, warn)
    sections = top.sections("items", ITEM_KEYS)
    if not sections:
        raise top.error("", '"items" must list at least one thing to download')
    filled = [(_extractions(section), _additions(section)) for section in sections]
    every = {name for both in filled for pairs in both for name, _ in pairs}

    items: list[Item] = []
    earlier: dict[str, None] = {}
    fields: dict[str, dict[str, None]] = {}
    variables: dict[str, str] = {}
    for section, (extractions, additions) in zip(sections, filled, strict=True):
        headers = _inherited_headers(top, earlier, every)
        item = _item(len(items), section, top, headers, every)
        item.extractions, item.additions = extractions, additions
        bind_references(item, section, earlier, every)
        items.append(item)
        earlier |= {name: None for name, _ in [*extractions, *additions]}
        for name, references in item.loops.items():
            fields.setdefault(name, {}).update(dict.fromkeys(references.values()))
        inherited = {template: f"headers.{name}" for name, template in headers.items()}
        for template in item.request_templates:
            place = inherited.get(template, section.place)
            variables = dict.fromkeys(template.variables, place) | variables

    return Config(
        source=source,
        document=_for_workers(top, sections, items),
        data_path=top.read("dataPath", _data_path, ""),
        calls_per_minute=top.read("callRatePerMin", as_number, None),
        skip_fetch=top.read("skipFetch", as_switch, False),
        concurrency=top.read("concurrency", as_concurrency, DEFAULT_CONCURRENCY),
        options={} if on_worker else _options(top, CONFIG_OPTIONS),
        items=items,
        fields={name: list(names) for name, names in fields.items()},
        variables=variables,
    )


def _for_workers(top: Section, sections: list[Section], items: list[Item]) -> dict[str, Any]:
    entries = [
        {key: section.get(key) for key in ITEM_KEYS if key not in ITEM_OPTIONS}
        | {"addToCollection": [{"name": name} for name, _ in item.additions]}
        for section, item in zip(sections, items, strict=True)
    ]
    return {key: top.get(key) for key in REQUEST_KEYS} | {"items": entries}


def _item(
    index: int, section: Section, top: Section, inherited: dict[str, Template], every: set[str]
) -> Item:
    own = _headers(section, every)
    replaced = {name.lower() for name in own}
    merged = {name: value for name, value in inherited.items() if name.lower() not in replaced}
    headers = merged | {name: value for name, value in own.items() if value is not None}
    method = section.read("method", _method, top.read("method", _method, None))
    body_section = section if "body" in section or method in ("GET", "HEAD") else top
    content_type = next((t.text for n, t in headers.items() if n.lower() == "content-type"), None)
    new_template = partial(Template, known=every, is_code=True)
    body = body_section.read("body", lambda b: BodyTemplate(b, content_type, new_template), None)
    return Item(
        index=index,
        uri=section.require("uri", lambda uri: _uri(uri, every)),
        method=method or ("POST" if body else "GET"),
        headers=headers,
        body=body,
        output=section.read("output", lambda output: _output(output, every), None),
        min_bytes=section.read("sanityCheckSize", as_integer, 0),
        checks=[
            Check(_selector(check), check.read("equals", lambda e: new_template(as_text(e)), None))
            for check in section.sections("checks", ("path", "css", "equals"))
        ],
        paging=_paging(section),
        extractions=[],
        additions=[],
        options=_options(section, ITEM_OPTIONS),
    )


def _uri(value: object, known: Collection[str]) -> UriTemplate:
    template = Template(as_string(value).strip(), known)
    if any(re.search(r"\{[\w.-]+([/?&]|\Z)", literal) for literal in template.literals):
        raise ValueError("a reference lacks its closing }")
    return UriTemplate(template)


def _output(value: object, known: Collection[str]) -> Template | None:
    if not (text := as_string(value).replace("\\", "/")):
        return None
    segments = [segment for segment in text.split("/") if segment not in ("", ".")]
    if ".." in segments or re.match(r"[A-Za-z]:/", text):
        raise ValueError("it must stay inside dataPath")
    if not segments or text.endswith("/") or not text.isprintable():
        raise ValueError(f"{text!r} is not the name of a file")
    return Template("/".join(segments), known)


def _data_path(value: object) -> str:
    path = as_string(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if not path.isprintable() or "${" in path:
        raise ValueError(f"{path!r} must be a folder's path, without variables or control codes")
    return os.path.expanduser(path.replace("\\", os.sep))


def _method(value: object) -> str:
    return RequestTemplate().request("http://localhost/", as_string(value)).method


def _headers(section: Section, known: Collection[str]) -> dict[str, Template | None]:
    def parse(given: object) -> dict[str, Template | None]:
        if not isinstance(given, dict) or any(isinstance(v, dict | list) for v in given.values()):
            raise ValueError('expected names and texts, as in {"Accept": "text/csv"}')
        RequestTemplate(given)
        return {
            name: None if value is None else Template(_as_written(value), known, is_code=True)
            for name, value in given.items()
        }

    return section.read("headers", parse, {})


def _inherited_headers(
    top: Section, earlier: Collection[str], every: set[str]
) -> dict[str, Template]:
    """A header for all items, such as one with a token, waits until its collection is filled."""
    later = every.difference(earlier, (PAGE, CURSOR))
    return {
        name: template
        for name, template in _headers(top, every).items()
        if template and not any(split_reference(other, later) for other in template.references)
    }


def _as_written(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.written if isinstance(value, WrittenFloat) else as_text(value)


def _paging(section: Section) -> Paging:
    def follows(value: object) -> Any:
        return "link" if str(value).lower() == "link" else _either_selector(value)

    step = section.read("pageIncrement", as_integer, section.read("pageInterval", as_integer, 1))
    if step != section.read("pageInterval", as_integer, step):
        section.warn("pageInterval", "it is another name for pageIncrement, which counts instead")
    is_open = any(key in section for key in ("next", "cursor", "while"))
    return Paging(
        start=section.read("pageStart", as_integer, 0),
        step=step,
        count=section.read("pageCount", as_count, None if is_open else 1),
        next=section.read("next", follows, None),
        cursor=section.read("cursor", _either_selector, None),
        while_=section.read("while", _either_selector, None),
    )


def _either_selector(value: object) -> Selector:
    text = as_string(value)
    return CssSelector(text) if PSEUDO_ELEMENT.search(text) else JsonPath(text)


def _selector(section: Section) -> Selector:
    if ("path" in section) == ("css" in section):
        raise section.error("", 'give either "path", a JSONPath, or "css", a selector')
    key = "path" if "path" in section else "css"
    kind: Callable[[str], Selector] = JsonPath if key == "path" else CssSelector
    return section.require(key, lambda text: kind(as_string(text)))


def _extractions(section: Section) -> list[tuple[str, Selector]]:
    entries = section.sections("extractCollection", ("name", "path", "css"))
    return [(_collection_name(entry), _selector(entry)) for entry in entries]


def _additions(section: Section) -> list[tuple[str, list[object]]]:
    def values(given: object) -> list[object]:
        return [v.written if isinstance(v, WrittenFloat) else v for v in as_list(given)]

    entries = section.sections("addToCollection", ("name", "values"))
    return [(_collection_name(entry), entry.read("values", values, [])) for entry in entries]


def _collection_name(entry: Section) -> str:
    name = entry.require("name", as_string)
    if not re.fullmatch(r"[^{}\x00-\x1f]+", name):
        raise entry.error("name", f"expected a name without braces or control codes, not {name!r}")
    if name == PAGE:
        entry.warn("name", "{page} is the page's number, so nothing can refer to this collection")
    return name


def as_concurrency(value: object) -> int:
    if not 1 <= (count := as_integer(value)) <= MAX_CONCURRENCY:
        raise ValueError(f"expected 1 to {MAX_CONCURRENCY}, not {described(value)}")
    return count


def _options(section: Section, names: Collection[str]) -> dict[str, Any]:
    given = {name: section.get(name) for name in names if name in section}
    for name in given:
        section.require(name, partial(parse_option, name))
    return given
