"""What the cache adds to a library's response, and the count of them all."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from fetchonce.core.messages import CacheStatus
    from fetchonce.core.response import Response

R = TypeVar("R")

outcomes: Counter[str] = Counter()
"""How many responses of each `cache_status` this process has had."""


def marked(own: R, response: Response) -> R:
    outcomes[response.cache_status] += 1
    vars(own).update(
        from_cache=response.from_cache,
        cache_status=response.cache_status,
        fetched_at=response.fetched_at,
        changed=response.changed,
        forget=response.forget,
    )
    return own


def marked_unstored(own: R, status: CacheStatus) -> R:
    """For a response that the flow never saw."""
    outcomes[status] += 1
    vars(own).update(
        from_cache=False,
        cache_status=status,
        fetched_at=datetime.now(UTC),
        changed=False,
        forget=_forget_nothing,
    )
    return own


def _forget_nothing() -> None:
    pass
