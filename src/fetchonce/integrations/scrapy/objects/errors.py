"""Why a callback must run live."""

from typing import Literal

Reason = Literal[
    "raised",
    "changed_state",
    "opaque_state",
    "large_state",
    "outside_world",
    "unstorable",
    "long_output",
    "dont_cache_object",
    "response_not_cached",
    "unreadable",
]


class Unreplayable(Exception):
    """Its `reason` ends the name of a count in Scrapy's stats, and its text is for the log."""

    def __init__(self, reason: Reason, text: str) -> None:
        super().__init__(text)
        self.reason = reason


ENCODING_ERRORS = (Unreplayable, RecursionError, ValueError)


def as_unreplayable(error: Exception) -> Unreplayable:
    """One of `ENCODING_ERRORS`, without the traceback that would keep a response alive."""
    if isinstance(error, Unreplayable):
        return Unreplayable(error.reason, str(error))
    return Unreplayable("unstorable", "a value is too deeply nested or too long to store")
