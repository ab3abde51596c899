"""URLs, normalised as a browser does it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from ada_url import join_url, normalize_url

from fetchonce.core.errors import InvalidURL
from fetchonce.core.secrets import MASK, mask_text, may_be_secret

MAX_URL_LENGTH = 1 << 20

# Most URLs are normal as they come, and parsing one costs a fifth of a hit. These have no dot
# segment, userinfo or fragment, and no character that would be escaped.
_split_if_plain = re.compile(
    r"((https?://[a-z0-9.:-]{1,260})(?:/(?!\.|%2[eE])[-\w.~!$&()*+,;=:@%]{0,2000}+){1,64}+)"
    r"(?:\?([-\w.~!$&()*+,;=:@%/?]{0,8000}+))?",
    re.ASCII,
).fullmatch


@lru_cache(maxsize=1024)
def _is_normal(origin: str) -> bool:
    try:
        return normalize_url(origin) == origin + "/"
    except ValueError:
        return False


class Url:
    """An http or https URL in its parts. `href` has neither userinfo nor fragment."""

    __slots__ = ("fragment", "href", "page", "query", "userinfo")

    href: str

    def __init__(self, text: str, base: Url | None = None) -> None:
        plain = type(text) is str and _split_if_plain(text)
        if plain and _is_normal(plain[2]):
            self.href, self.page, self.query = text, plain[1], plain[3] or ""
            self.userinfo = self.fragment = ""
            return
        if base is None and isinstance(text, str):
            text = text.removeprefix("\ufeff")  # The first line of a list that Windows saved.
        try:
            href = normalize_url(text) if base is None else join_url(base.href, text)
        except ValueError:
            raise _refusal(text) from None
        if not href.startswith(("http://", "https://")) or len(href) > MAX_URL_LENGTH:
            raise _refusal(text)
        href, _, self.fragment = href.partition("#")
        self.userinfo = ""
        if "@" in href:
            scheme, _, authority, rest = href.split("/", 3)
            self.userinfo, _, host = authority.rpartition("@")
            href = f"{scheme}//{host}/{rest}"
        self.href = href
        self.page, _, self.query = href.partition("?")

    @property
    def secure(self) -> bool:
        return self.page[4] == "s"

    @property
    def host(self) -> str:
        """The host's name, with the port unless it is the scheme's own."""
        return self.page.split("/", 3)[2]

    @property
    def hostname(self) -> str:
        host = self.host
        return host if host.endswith("]") else host.rpartition(":")[0] or host

    @property
    def origin(self) -> str:
        return self.page[: self.page.index("/", 8)]

    @property
    def path(self) -> str:
        return self.page[self.page.index("/", 8) :]

    def parameters(self) -> list[tuple[str, str]]:
        return split_query(self.query)

    def masked(self, also: Callable[[str], bool] | None = None) -> str:
        """The URL with the values of secret parameters, and of those that `also` names, hidden."""
        if not self.query:
            return self.href
        return f"{self.page}?" + "&".join(
            f"{written.partition('=')[0]}={MASK}"
            if "=" in written and (may_be_secret(name) or (also is not None and also(name)))
            else written
            for name, written in self.parameters()
        )


def split_query(query: str) -> list[tuple[str, str]]:
    """Each parameter of a query or form: its decoded name, and `name=value` as written."""
    if not query:
        return []
    return [(_decoded(written.partition("=")[0]), written) for written in query.split("&")]


def _decoded(name: str) -> str:
    if "%" not in name:
        return name
    from urllib.parse import unquote

    return unquote(name)


def _refusal(text: object) -> InvalidURL:
    if not isinstance(text, str):
        return InvalidURL(f"a URL must be a string, not {type(text).__name__}")
    if len(text) > MAX_URL_LENGTH // 9:  # A character takes up to nine when it is encoded.
        return InvalidURL(f"a URL of {len(text):,} characters is too long or not valid")
    shown = repr(mask_text(text[:300]))
    scheme, colon, rest = text.strip().lower().partition(":")
    if scheme in ("http", "https") or not scheme:
        return InvalidURL(f"{shown} is not a valid URL")
    if text in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"):
        return InvalidURL(f"the URL comes before the method, as in fetch(url, {text!r})")
    if not colon or "/" in scheme or rest[:1].isdigit():
        return InvalidURL(f"{shown} has no scheme; begin it with https:// or http://")
    return InvalidURL(f"{shown} is not fetched: only http and https URLs are")
