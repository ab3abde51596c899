"""Collections, and the combinations of their values that an item downloads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING

from fetchonce.pipeline.config import PAGE

if TYPE_CHECKING:
    from fetchonce.pipeline.config import Item

Row = tuple[str | None, ...]
"""The fields of one value that the config uses. None stands for one that the value lacks."""
Combination = dict[str, str | None]


class Collection:
    """Distinct rows, in the order in which they were first added."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = fields
        self.rows: list[Row] = []
        self._seen: set[Row] = set()
        self.is_partial = False
        """Whether a file that would have added to it was skipped."""

    def extend(self, rows: Iterable[Sequence[str | None]]) -> None:
        for row in map(tuple, rows):
            if row not in self._seen:
                self._seen.add(row)
                self.rows.append(row)


class _Loop:
    """The distinct values that one item takes from a collection. Others may use more fields."""

    def __init__(self, source: Collection, references: dict[str, str]) -> None:
        self.names = sorted(references, key=lambda name: source.fields.index(references[name]))
        self._columns = [source.fields.index(references[name]) for name in self.names]
        self._source, self._rows_read = source, 0
        uses_all = self._columns == list(range(len(source.fields)))
        self._own = source if uses_all else Collection(self.names)
        self.start = self.end = 0
        """The rows that are new in this round."""

    def catch_up(self) -> None:
        if self._own is not self._source:
            added, self._rows_read = self._source.rows[self._rows_read :], len(self._source.rows)
            self._own.extend([row[column] for column in self._columns] for row in added)
        self.start, self.end = self.end, len(self._own.rows)

    def rows(self, start: int, end: int) -> list[Row]:
        return self._own.rows[start:end]


class Combinations:
    """An item may add to the collections that it loops over, so it goes in rounds."""

    def __init__(self, item: Item, collections: dict[str, Collection]) -> None:
        paging = item.paging
        self._loops = [_Loop(collections[name], names) for name, names in item.loops.items()]
        self._first_page, self._step = paging.start, paging.step
        if paging.is_open:
            self._page_count = 0 if paging.count == 0 else 1
        else:
            self._page_count = (paging.count or 0) if PAGE in item.sent_references else 1

    @property
    def count(self) -> int:
        """As far as it is known."""
        return self._page_count * prod(loop.end for loop in self._loops)

    def rounds(self) -> Iterator[Iterator[Combination]]:
        """Ask for the next round only when the last one's values have been added."""
        is_first = True
        while True:
            for loop in self._loops:
                loop.catch_up()
            if not (is_first or any(loop.end > loop.start for loop in self._loops)):
                return
            yield self._round()
            is_first = False

    def _round(self) -> Iterator[Combination]:
        names = [name for loop in self._loops for name in loop.names]
        blocks = self._new_blocks() if self._loops else [[]]
        for index in range(self._page_count if self.count else 0):
            page = str(self._first_page + index * self._step)
            for block in blocks:
                for rows in product(*block):
                    combination = dict(zip(names, sum(rows, ()), strict=True))
                    combination[PAGE] = page
                    yield combination

    def _new_blocks(self) -> list[list[list[Row]]]:
        """Each combination with a new value, once: by the outermost loop in which it has one."""
        loops = self._loops
        return [
            [
                *(outer.rows(0, outer.start) for outer in loops[:depth]),
                loops[depth].rows(loops[depth].start, loops[depth].end),
                *(inner.rows(0, inner.end) for inner in loops[depth + 1 :]),
            ]
            for depth in reversed(range(len(loops)))
            if loops[depth].end > loops[depth].start
        ]
