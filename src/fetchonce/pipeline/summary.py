"""What a run did."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class Counts:
    downloaded: int = 0
    """Files written, from the network or from the cache."""
    unchanged: int = 0
    """Files that were asked for again, and left as they were."""
    existing: int = 0
    """Files that were there already, and needed no request."""
    skipped: int = 0
    """Missing files that were not asked for, under `skipFetch` or in a dry run."""
    failed: int = 0

    @property
    def total(self) -> int:
        return self.downloaded + self.unchanged + self.existing + self.skipped + self.failed

    @property
    def ok(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        counts = {name: getattr(self, name) for name in Counts.__annotations__}
        parts = [f"{count:,} {name}" for name, count in counts.items() if count]
        return ", ".join(parts) or "nothing to download"


@dataclass(kw_only=True)
class ItemSummary(Counts):
    uri: str
    """As the config has it, with credentials masked."""
    depends_on: tuple[str, ...] = ()
    """The collections that skipped files would have added to, so that the counts may grow."""
    has_more_pages: bool = False
    """Whether paging of unknown length stopped at a skipped file."""


@dataclass(kw_only=True)
class Summary(Counts):
    items: list[ItemSummary] = field(default_factory=list)
    seconds: float = 0.0

    def add(self, item: ItemSummary) -> None:
        self.items.append(item)
        for name in Counts.__annotations__:
            setattr(self, name, getattr(self, name) + getattr(item, name))
