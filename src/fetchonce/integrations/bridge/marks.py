"""What the cache adds to a library's response, and the count of them all."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from fetchonce.core.messages import CacheStatus
    from fetchonce.core.response import Response

R = TypeVar("R")

REFUSED = "refused"
outcomes: Counter[str] = Counter()
"""How many responses of each `cache_status` this process has had, and `REFUSED` offline."""


class _Forget(partial[object]):
    """httpx pickles all that a response holds. The copy's `forget` is None: it has no cache."""

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        return type(None), ()


def marked(own: R, response: Response) -> R:
    outcomes[response.cache_status] += 1
    marks: Any = own
    marks.from_cache, marks.cache_status = response.from_cache, response.cache_status
    marks.fetched_at, marks.changed = response.fetched_at, response.changed
    marks.forget = _Forget(response.forget)
    return own


def marked_unstored(own: R, status: CacheStatus) -> R:
    """For a response that the flow never saw."""
    outcomes[status] += 1
    marks: Any = own
    marks.from_cache, marks.cache_status = False, status
    marks.fetched_at, marks.changed = datetime.now(UTC), False
    marks.forget = _forget_nothing
    return own


def _forget_nothing() -> None:
    pass
