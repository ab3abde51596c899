"""Traits: what an entry remembers of its request's headers and cookies, as hashes.

A trait is the line `KIND HASH NAME`. Names stay readable, so that a miss can be explained.
"""

from __future__ import annotations

from hashlib import blake2s

HEADER = "h"
"""A header that the caller set."""
WEAK_HEADER = "w"
"""A header that counts only when `Vary` names it."""
SUPPLIED_COOKIE = "s"
"""A cookie that the caller supplied."""
COOKIE = "c"
"""A cookie from the server that counts by its value."""
VISITOR_ID = "v"
"""A cookie from the server that counts only on some pages."""

COOKIE_KINDS = (SUPPLIED_COOKIE, COOKIE, VISITOR_ID)

Trait = tuple[str, str, str]


def digest(text: str) -> bytes:
    return blake2s(text.encode(errors="surrogatepass")).digest()


def short_hash(text: str) -> str:
    return digest(text)[:12].hex()


def join_traits(traits: list[Trait]) -> str:
    return "\n".join(map(" ".join, traits))


def split_traits(text: str) -> set[Trait]:
    return {(line[0], *line[2:].partition(" ")[::2]) for line in text.split("\n") if line}
