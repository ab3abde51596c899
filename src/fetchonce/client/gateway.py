"""A caller's way into its store, through which a failing store never breaks a fetch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fetchonce import log
from fetchonce.core.errors import StoreError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from fetchonce.core.messages import Entry
    from fetchonce.core.steps import StoreCall
    from fetchonce.core.store import Store

_PACING = ("take_turn", "hold_off", "held_off")


class Gateway:
    """Performs the flow's store calls, with one warning for however many fail."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.remote = store.remote
        self.refreshing: dict[bytes, Future[object]] = {}
        """The refreshes under way in the background, by key."""
        self.max_size: int | None = None
        """What the store was last told."""
        self._has_failed = False

    def call(self, step: StoreCall) -> Any:
        try:
            result = getattr(self.store, step[0])(*step[1:])
        except StoreError as error:
            return self._without_store(step, error)
        if self._has_failed and step[0] == "held_off":
            return max(result, _pace_locally(step))  # The store may be one that only reads.
        return result

    def load(self, key: bytes, keep: float) -> Entry | None:
        """The same as `call` with that step, by a shorter way."""
        try:
            return self.store.load(key, keep)
        except StoreError as error:
            self._warn(error)
            return None

    def delete(self, key: bytes) -> None:
        self.call(("delete", key))

    def close(self) -> None:
        """Wait for refreshes, and let the store save what is pending. It stays usable."""
        for refresh in list(self.refreshing.values()):
            refresh.exception()
        self.call(("close",))

    def _warn(self, error: StoreError) -> None:
        if not self._has_failed:
            self._has_failed = True
            log.warn(f"the cache at {self.store.location} failed ({error}); going on without it")

    def _without_store(self, step: StoreCall, error: StoreError) -> object:
        self._warn(error)
        if step[0] in _PACING:
            return _pace_locally(step)
        return True if step[0] == "try_lease" else None


def _pace_locally(step: StoreCall) -> Any:
    from fetchonce.store.turns import LOCAL_TURNS

    return getattr(LOCAL_TURNS, step[0])(*step[1:])
