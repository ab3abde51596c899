"""Going through many entries: in batches of bounded size, and with progress on a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fetchonce.terminal import StatusLine

T = TypeVar("T")

_BATCH_ITEMS = 2000
_BATCH_BYTES = 4 * 2**20


def batches(items: Iterable[T], size_of: Callable[[T], float]) -> Iterator[list[T]]:
    batch: list[T] = []
    size = 0.0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0.0
    if batch:
        yield batch


class Progress(StatusLine):
    """A context, so that the line is gone before an error is printed."""

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def over(
        self, items: Iterable[T], doing: str, share: Callable[[int], float] | None = None
    ) -> Iterator[T]:
        """`share` says, from the number of items so far, how much of the work is done."""
        for count, item in enumerate(items, start=1):
            if self.is_due:
                done = "" if share is None else f"{min(share(count), 1):.0%}, "
                self.draw(f"{doing}: {done}{count:,} entries")
            yield item
