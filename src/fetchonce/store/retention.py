"""How long and how much a store keeps: the limits that all stores share."""

from fetchonce.core.units import DAY, format_size

UNUSED_SECONDS = 30 * DAY
"""An expired entry is removed once it has gone unused for this long."""
WRITE_MEMORY_SECONDS = DAY
"""How long a write is remembered, for the sake of reads that were under way during it."""


def eviction_target(max_bytes: int) -> int:
    """The size to shrink to, a little under the limit so that not every save evicts."""
    return max_bytes - min(max_bytes // 10, 32 * 2**20)


def eviction_warning(location: str, max_bytes: int, *, is_stuck: bool) -> str:
    consequence = (
        'what remains is kept "forever"'
        if is_stuck
        else "its least recently used entries are being removed"
    )
    size = format_size(max_bytes)
    return f"the cache at {location} is past its max_size of {size}, and {consequence}"
