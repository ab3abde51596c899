"""What an HTML page says and links to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ada_url import join_url
from turbohtml import Document, Element, Text, parse

from fetchonce.words.reading.scripts import scripts_of

MAX_LINKS = 20_000
_MAX_LINK_LENGTH = 2048
_MAX_INLINE_FRAMES = 20

# What a browser lays out as a box of its own. All other elements, custom ones too, are inline.
BLOCKS = """
    address article aside blockquote body br button caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer foreignObject form frame h1 h2 h3 h4 h5 h6 header hgroup hr
    iframe input legend li listing main marquee menu nav ol optgroup option p plaintext pre search
    section select summary svg table td text textarea th title tr ul xmp
""".split()  # noqa: SIM905
_NOT_TEXT = (
    "script, style, template, noscript, noembed, noframes, datalist, rp, rt, audio, video, "
    "canvas, annotation, annotation-xml, desc, metadata, svg title"
)
# Menus are nearly always styled so that their links stand apart.
_STYLED_APART = "nav a, [style*=display]"
_BOX_STYLE = re.compile(r"display\s*:\s*(?:block|flex|grid|list-item|table|none)")
_LANGUAGE_FIELDS = ("content-language", "language", "dc.language", "og:locale")


class Content(NamedTuple):
    text: str
    links: list[str]
    frames: list[str]
    """Their URLs, and that of a meta refresh: what a visitor sees without a click."""


class Markup:
    """A parsed page. `url` is where it came from."""

    def __init__(self, source: bytes | str, url: str, charset: str | None = None) -> None:
        try:
            document = _parse(source, charset)
        except LookupError:  # Browsers ignore a charset that they do not know.
            document = _parse(source, None)
        _open_shadow_roots(document)
        base = document.select_one("head base[href]")
        self._base = (base and resolve(url, base.attr("href") or "")) or url
        self._document = document
        self.declared_language = _declared_language(document)
        self.scripts = scripts_of(document, lambda source: resolve(self._base, source))
        self.refresh = self._refresh()
        document.remove(_NOT_TEXT)

    def _refresh(self) -> tuple[float, str] | None:
        """Where the page sends its visitors, and after how many seconds."""
        refresh: tuple[float, str | None] | None = self._document.meta_refresh()
        if len(frames := list(self._document.iter_elements("frame"))) == 1:
            refresh = refresh or (0.0, frames[0].attr("src"))  # How registrars forward a domain.
        target = refresh and refresh[1] and resolve(self._base, refresh[1])
        return (refresh[0], target) if refresh and target else None

    def content(self, *, is_rendered: bool, nesting: int = 0) -> Content:
        """It can be taken once. In a rendered page, the frames' content is there already."""
        hrefs = [link.attr("href") for link in self._document.iter_elements(("a", "area"))]
        hrefs += [link.attr("href") for link in self._document.select("head link[hreflang]")]
        sources = [self.refresh[1] if self.refresh else None]
        inner: list[Content] = []
        for frame in list(self._document.iter_elements(("iframe", "frame"))):
            frame.clear()
            if is_rendered:
                continue
            if (source := frame.attr("srcdoc")) is None:
                sources.append(frame.attr("src"))
            elif not nesting and len(inner) < _MAX_INLINE_FRAMES:
                inner.append(Markup(source, self._base).content(is_rendered=False, nesting=1))
        hrefs += [link for content in inner for link in content.links]
        for box in list(self._boxes()):
            box.insert_before(Text(" "))
            box.insert_after(Text(" "))
        text = " ".join([self._document.text, *(content.text for content in inner)])
        return Content(text, self._absolute(hrefs), self._absolute(sources))

    def _boxes(self) -> Iterator[Element]:
        yield from self._document.iter_elements(BLOCKS)
        for element in self._document.select(_STYLED_APART):
            if element.tag == "a" or _BOX_STYLE.search(element.attr("style") or ""):
                yield element

    def _absolute(self, hrefs: list[str | None]) -> list[str]:
        distinct = dict.fromkeys(href.partition("#")[0] for href in hrefs if href)
        links = (resolve(self._base, href) for href in list(distinct)[:MAX_LINKS] if href)
        return list(dict.fromkeys(filter(None, links)))


def _parse(source: bytes | str, charset: str | None) -> Document:
    return parse(
        source,
        encoding=charset,
        detect_encoding=True,
        positions=False,
        scripting=True,
        allow_declarative_shadow_roots=False,
    )


def _open_shadow_roots(document: Document) -> None:
    while templates := document.select("template[shadowrootmode]"):
        for template in reversed(templates):
            shadow = Element("div")
            shadow.set_inner_html(template.inner_html)
            template.replace_with(shadow)


def _declared_language(document: Document) -> str | None:
    root = document.root
    if root and (language := root.attr("lang") or root.attr("xml:lang")):
        return language
    for meta in document.select("head meta[content]"):
        name = meta.attr("http-equiv") or meta.attr("name") or meta.attr("property") or ""
        if name.lower() in _LANGUAGE_FIELDS:
            return meta.attr("content")
    return None


def resolve(base: str, href: str) -> str | None:
    with suppress(ValueError):
        link = join_url(base, href).partition("#")[0]
        if link.startswith(("http://", "https://")) and len(link) <= _MAX_LINK_LENGTH:
            return link
    return None
