"""What goes wrong in a pipeline: its config, or one download."""

from __future__ import annotations

from collections.abc import Iterable

from fetchonce.core.errors import Error, UsageError


class ConfigError(UsageError):
    """A config that cannot run. The message names the file, the place and the cause."""


class Failure(Error):
    """One download failed. It is logged, and the run goes on."""


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """The known name that was most likely meant."""
    from difflib import get_close_matches

    by_lowered = {other.lower(): other for other in known}
    close = get_close_matches(name.strip().lower(), by_lowered, n=1)
    return by_lowered[close[0]] if close else None
