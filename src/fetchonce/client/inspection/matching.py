"""A unified diff in about linear time. `difflib` alone takes minutes over a large page."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import pairwise, product

_SMALL = 2500
"""Spans whose lengths multiply to no more than this are left to `difflib`."""
_ANCHOR_LINES = (1, 4, 32)
_MAX_DEPTH = 8
_SKIPS = sorted(product(range(6), repeat=2), key=sum)


def hunks(old: list[str], new: list[str], context: int) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes(context):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            sign = " " if kind == "equal" else "-"
            yield from (sign + line for line in old[old_start:old_end])
            if kind != "equal":
                yield from ("+" + line for line in new[new_start:new_end])


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


class _Matcher(SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for at, other, size in _common(self._old, self._new, 0, 0, 0):
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == (at, other):
                blocks[-1] = last._replace(size=last.size + size)
            elif size:
                blocks.append(Match(at, other, size))
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _common(
    old: list[str], new: list[str], old_at: int, new_at: int, depth: int
) -> Iterator[tuple[int, int, int]]:
    """Patience diff: lines that occur once on each side anchor it, and the gaps go the same way."""
    head = _equal_run(iter(old), iter(new))
    old, new = old[head:], new[head:]
    tail = _equal_run(reversed(old), reversed(new))
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    yield old_at, new_at, head
    old_at, new_at = old_at + head, new_at + head
    if 0 < len(old) * len(new) <= _SMALL:
        for at, other, size in SequenceMatcher(None, old, new, False).get_matching_blocks():
            yield old_at + at, new_at + other, size
    elif old and new and depth < _MAX_DEPTH and (anchors := _anchors(old, new)):
        start = other_start = 0
        for before, (at, other) in pairwise([(0, 0), *anchors, (len(old), len(new))]):
            # An anchor is the head of the next gap, and so is all that is equal after it.
            if at == len(old) or old[before[0] : at] != new[before[1] : other]:
                gaps = old[start:at], new[other_start:other]
                yield from _common(*gaps, old_at + start, new_at + other_start, depth + 1)
                start, other_start = at, other
    else:
        yield from ((old_at + at, new_at + other, 1) for at, other in _in_step(old, new))
    yield old_at + len(old), new_at + len(new), tail


def _in_step(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Without anchors, walk both sides, and skip as few lines as it takes to agree again."""
    at = other = 0
    while at < len(old) and other < len(new):
        for skip, other_skip in _SKIPS:
            here, there = at + skip, other + other_skip
            if here < len(old) and there < len(new) and old[here] == new[there]:
                yield here, there
                break
        at, other = here + 1, there + 1


def _equal_run(old: Iterator[str], new: Iterator[str]) -> int:
    count = 0
    for one, other in zip(old, new, strict=False):
        if one != other:
            break
        count += 1
    return count


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Where no line is unique, as in a table of small numbers, a run of lines may be."""
    for length in _ANCHOR_LINES:
        in_old, in_new = _unique_runs(old, length), _unique_runs(new, length)
        if pairs := [(at, in_new[run]) for run, at in in_old.items() if run in in_new]:
            return _longest_rising(pairs)
    return []


def _unique_runs(lines: list[str], length: int) -> dict[int, int]:
    runs = list(map(hash, zip(*(lines[start:] for start in range(length)), strict=False)))
    counts = Counter(runs)
    return {run: at for at, run in enumerate(runs) if counts[run] == 1}


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs that are in order on both sides."""
    ends: list[int] = []
    lengths = []
    for _, other in pairs:
        length = bisect_left(ends, other)
        ends[length : length + 1] = [other]
        lengths.append(length)
    chain, wanted = [], len(ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            chain.append(pair)
            wanted -= 1
    return chain[::-1]
