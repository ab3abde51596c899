"""Pieces of the messages that users read."""

from __future__ import annotations

from collections.abc import Collection

from fetchonce.core.errors import UsageError


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def closest(name: str, known: Collection[str]) -> str | None:
    """The known name that was most likely meant."""
    from difflib import get_close_matches

    by_lowered = {other.lower(): other for other in known if other != name}
    close = get_close_matches(name.strip().lower(), by_lowered, n=1)
    return by_lowered[close[0]] if close else None


def unknown_option(name: str, known: Collection[str], near: Collection[str] = ()) -> UsageError:
    """`near` are names that are no options, but may have been meant."""
    meant = closest(name, [*known, *near])
    hint = f"did you mean {meant!r}?" if meant else f"there are: {', '.join(known)}"
    return UsageError(f"unknown option {name!r}; {hint}")
