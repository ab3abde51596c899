"""What an export leaves out, so that it can be shared."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fetchonce.core.headers import Headers
from fetchonce.core.jar import SetCookie
from fetchonce.core.messages import Entry
from fetchonce.core.secrets import is_choice, mask_text, may_be_secret
from fetchonce.core.traits import VISITOR_ID, join_traits, split_traits

# Without `currency=EUR`, a replay would go on to the pages of another currency. Only an import
# makes a cookie of it again, so that no other program that replays the archive is handed one.
_CHOICE = "Fetchonce-Choice"
_SESSION_HEADERS = ("set-cookie", "set-cookie2", "cookie", "authentication-info")
_LINKING_HEADERS = ("link", "content-location", "refresh")


def is_private(entry: Entry) -> bool:
    """A redirect to a signed URL is a credential too, though none fetched it."""
    location = entry.headers.get("location")
    return bool(entry.flags & Entry.PRIVATE or (location and mask_text(location) != location))


def without_secrets(entry: Entry) -> Entry:
    fields = entry.headers.multi_items()
    if (public := list(_public(fields))) != fields:
        entry.headers = Headers.of(public)
    if entry.traits:  # A replay is handed no visitor ids.
        traits = sorted(split_traits(entry.traits))
        entry.traits = join_traits([trait for trait in traits if trait[0] != VISITOR_ID])
    return entry


def _public(fields: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for name, value in fields:
        lowered = name.lower()
        if lowered == "set-cookie" and is_choice((cookie := SetCookie(value)).name, cookie.value):
            yield _CHOICE, value
        elif lowered in _LINKING_HEADERS:
            # Left out, a link to the next page would end a listing early and without a word.
            yield name, re.sub(r"[^<>]+", lambda part: mask_text(part[0]), value)
        elif lowered not in _SESSION_HEADERS and not may_be_secret(lowered):
            yield name, value


def with_choices(headers: Headers) -> Headers:
    """An exported response's headers, setting its choices as cookies again."""
    if choices := headers.get_list(_CHOICE):
        return headers.without((_CHOICE.lower(),)).plus(("Set-Cookie", line) for line in choices)
    return headers
