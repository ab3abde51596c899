"""What a request's headers mean to the cache. A program sends the same ones again and again."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fetchonce.core.http_fields import parse_directives
from fetchonce.core.secrets import is_credential, mask_values, may_be_secret
from fetchonce.core.store import FAMILY_BYTES, KEY_BYTES
from fetchonce.core.traits import (
    HEADER,
    VISITOR_ID,
    WEAK_HEADER,
    Trait,
    digest,
    join_traits,
    short_hash,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from fetchonce.core.messages import Pairs

CONDITIONS = frozenset({"if-none-match", "if-modified-since", "if-match", "if-unmodified-since"})

LEFT_OUT = CONDITIONS | {
    *("accept-encoding", "connection", "keep-alive", "te", "expect", "priority"),
    *("content-length", "transfer-encoding", "proxy-authorization", "proxy-connection"),
    *("cache-control", "pragma", "range", "if-range", "cookie"),
}
"""They are about the connection, or about how to use the cache, and never about the answer."""
_WEAK = (
    r"referer|traceparent|tracestate|baggage|b3|sentry-trace|newrelic|uber-trace-id"
    r"|x-(b3|datadog|ot|instana)-.*|x-cloud-trace-context|amz-sdk-(invocation-id|request)"
    r"|(.*-)?(request|correlation|trace|span)-?id"
)
_VARIANT_BYTES = KEY_BYTES - FAMILY_BYTES


class Variant:
    """A request's traits, and the end of the key that they make."""

    __slots__ = ("key", "text", "traits")

    def __init__(self, traits: Iterable[Trait]) -> None:
        self.traits = sorted(traits)
        self.text = join_traits(self.traits)
        self.key = _hash([t for t in self.traits if t[0] not in (WEAK_HEADER, VISITOR_ID)])

    @property
    def strict_key(self) -> bytes:
        """`key`, for a page that depends on `Referer` or on a visitor id."""
        return _hash([t for t in self.traits if t[0] != WEAK_HEADER or t[2] == "referer"])


def _hash(traits: list[Trait]) -> bytes:
    return digest(join_traits(traits))[:_VARIANT_BYTES] if traits else bytes(_VARIANT_BYTES)


class Credentials:
    """Named values that may be secrets, as they count in a key."""

    __slots__ = ("sure", "suspect")

    def __init__(self, named: Pairs) -> None:
        self.sure = frozenset([f"{name} {value}" for name, value in named if is_credential(name)])
        self.suspect = frozenset([f"{name} {value}" for name, value in named]) - self.sure


class Asked:
    """One set of headers, sorted into credentials, traits and instructions to the cache."""

    __slots__ = ("credentials", "directives", "fields", "variant")

    def __init__(
        self,
        pairs: Pairs,
        has_body: bool,
        follows_http: bool,
        ignore: Callable[[str], bool] | None,
        secrets: tuple[str, ...],
    ) -> None:
        self.fields = fields = _joined(pairs)
        credentials, traits = [], []
        for name, value in fields.items():
            if name in LEFT_OUT or (ignore is not None and ignore(name)):
                continue
            if may_be_secret(name):
                credentials.append((name, value))
            elif secrets and (masked := mask_values(value, secrets)) != value:
                credentials += [(name, masked), ("secret", value)]
            elif name == "host":  # It names another site, so it counts whatever `Vary` says.
                credentials.append((name, value))
            elif not (has_body and name == "content-type") and (
                trait := _header_trait(name, value, follows_http)
            ):
                traits.append(trait)
        self.credentials = Credentials(credentials) if credentials else None
        self.variant = Variant(traits)
        said = fields.get("cache-control")
        if said is None and "no-cache" in fields.get("pragma", "").lower():
            said = "no-cache"  # RFC 9111 §5.4
        self.directives = parse_directives(said or "")


read_headers = lru_cache(maxsize=64)(Asked)


def _joined(pairs: Pairs) -> dict[str, str]:
    fields: dict[str, str] = {}
    for name, value in pairs:
        name = name.lower()
        joint = "; " if name == "cookie" else ", "
        fields[name] = fields[name] + joint + value if name in fields else value
    return fields


@lru_cache(maxsize=1024)
def _header_trait(name: str, value: str, follows_http: bool) -> Trait | None:
    if name == "accept" and value == "*/*":
        return None  # RFC 9110 §12.5.1: the same as no header.
    if name in ("accept-language", "accept-charset"):  # RFC 9111 §4.1
        value = value.lower().replace(" ", "")
    elif follows_http and '"' not in value:  # The same section. In quotes, a comma is text.
        value = ",".join(member.strip(" \t") for member in value.split(","))
    return WEAK_HEADER if re.fullmatch(_WEAK, name) else HEADER, short_hash(value), name
