"""What the flow needs of a store."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry

# A key is four hashes in a row, so that each wider group of entries shares a prefix.
PAGE_BYTES = 8
"""The URL up to its query."""
RESOURCE_BYTES = 12
"""The URL: what a write expires."""
FAMILY_BYTES = 24
"""The method, body and credentials too: entries that differ only in headers and cookies."""
KEY_BYTES = 32

MAX_VARIANTS = 16
RESERVATION_SECONDS = 0.05


class Lease(Protocol):
    """The right to fetch one key. It lapses within 10 seconds of its holder's death."""

    def release(self) -> None:
        """Give it up. This never raises, and may be called twice."""


class Store(Protocol):
    """Entries, notes, leases and turns, shared by all who use one cache.

    Any method may raise `StoreError`, and all may be called from any thread.
    """

    @property
    def location(self) -> str:
        """Where the store is, without secrets."""

    @property
    def remote(self) -> bool:
        """Whether calls wait on a network, so that an event loop must make them in a thread."""

    def load(self, key: bytes, keep: float) -> Entry | None:
        """An entry, which counts as used now by a caller who takes it for `keep` seconds."""

    def variants(self, key: bytes) -> list[Entry]:
        """The `MAX_VARIANTS` newest entries of the key's family."""

    def save(self, entry: Entry, keep: float, previous: Entry | None = None) -> None:
        """Store an entry durably, with `previous` as the version before it if that is given.

        The entry is stored as expired if `expire` was called while it was being fetched.
        """

    def delete(self, key: bytes) -> None: ...

    def expire(self, key: bytes, now: float) -> None:
        """Mark every entry of the key's resource as expired."""

    def read_note(self, name: bytes) -> bytes | None: ...

    def write_note(self, name: bytes, value: bytes, keep: float, replace: bool) -> bytes:
        """Keep a small value for `keep` seconds. Returns the value that then stands."""

    def try_lease(self, key: bytes) -> Lease | None:
        """Take a key's lease, or return None at once if it is held."""

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        """Ask to send to a host, `interval` seconds or more after the request before.

        Returns whether a turn was granted, and the seconds until it, or until one comes free.
        Turns are granted at most `RESERVATION_SECONDS` ahead, so a caller that stops leaves
        no debt.
        """

    def hold_off(self, host: str, seconds: float) -> None:
        """Note that a host wants no request for this long."""

    def held_off(self, host: str) -> float:
        """The seconds that are left of `hold_off`."""

    def set_max_size(self, max_bytes: int) -> None: ...

    def close(self) -> None:
        """Save what is pending and let go of files and sockets. A later call opens them again."""
