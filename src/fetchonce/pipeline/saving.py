"""Storing a unit's responses in one transaction, since the commit is most of a small one's cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fetchonce.client.gateway import Gateway
from fetchonce.store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from fetchonce.core.steps import StoreCall
    from fetchonce.core.store import Store


class BatchingGateway(Gateway):
    """It holds back only what is fetched with a `ttl` of 0, for which no other caller waits."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._can_batch = isinstance(store, SQLiteStore)
        self._unsaved: list[tuple[Any, ...]] = []

    def call(self, step: StoreCall) -> Any:
        if step[0] == "save" and self._can_batch and not step[2]:
            self._unsaved.append((*step[1:], None)[:3])
            return None
        if step[0] in ("save", "delete", "expire"):
            self.flush()
        return super().call(step)

    def flush(self) -> None:
        if self._unsaved:
            unsaved, self._unsaved = self._unsaved, []
            super().call(("save_many", unsaved))
