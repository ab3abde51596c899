"""A site's words, counted once for each distinct page."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fetchonce.words.reading.pool import Reading

MAX_WORDS = 1_000_000


class Tally:
    def __init__(self) -> None:
        self.words: dict[str, int] = {}
        self._url_by_digest: dict[str, str] = {}

    def original_of(self, reading: Reading) -> str | None:
        """The URL under which the same text was counted, if it was."""
        return self._url_by_digest.get(reading.digest) if reading.length else None

    def add(self, url: str, reading: Reading) -> bool:
        """Returns whether the page had words that the site had not."""
        self._url_by_digest[reading.digest] = url
        words, before = self.words, len(self.words)
        known = words.get
        for word, times in reading.pairs():
            words[word] = known(word, 0) + times
        return len(words) > before

    def remove(self, url: str, reading: Reading) -> None:
        """Take back what `add` counted for this URL, if it did."""
        if self._url_by_digest.get(reading.digest) != url:
            return
        del self._url_by_digest[reading.digest]
        for word, times in reading.pairs():
            self.words[word] -= times
            if not self.words[word]:
                del self.words[word]


def commonest_first(counts: dict[str, int]) -> dict[str, int]:
    in_order = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
    return {name: counts[name] for name in in_order}
