"""Crawlee's named key-value stores as caches."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from crawlee.storages import KeyValueStore as CrawleeStore
from crawlee.storages._utils import validate_storage_name

from fetchonce.core.errors import StoreError, UsageError
from fetchonce.store.keyvalue import KeyValueStore

Opener = Callable[..., Awaitable[CrawleeStore]]


def check_store_name(name: object) -> None:
    with suppress(ValueError):
        if isinstance(name, str) and name:
            return validate_storage_name(name)
    raise UsageError(f"store_name cannot be {name!r}: give letters and digits, with hyphens inside")


class NamedStores:
    """One client's stores. Crawlee purges only those without a name when it starts."""

    def __init__(self) -> None:
        self._stores: dict[str, KeyValueStore] = {}
        self._opened: dict[str, CrawleeStore] = {}
        self._open: Opener = CrawleeStore.open
        self._loop: asyncio.AbstractEventLoop | None = None
        self._loop_thread = 0
        self._pending: set[Future[Any]] = set()

    def named(self, name: str) -> KeyValueStore:
        if name not in self._stores:
            location = f"Crawlee's key-value store {name}"
            self._stores[name] = KeyValueStore(_Backend(self, name), location)
        return self._stores[name]

    def attach(self, opener: Opener | None) -> None:
        """Use the running event loop, and the storage of the crawler that is asking."""
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()
        self._open = opener or self._open

    async def detach(self) -> None:
        await asyncio.gather(*map(asyncio.wrap_future, [*self._pending]), return_exceptions=True)
        self._opened.clear()

    def call(self, name: str, operation: Callable[[CrawleeStore], Awaitable[Any]]) -> Any:
        """Run an operation on the event loop, and wait for it unless that is the caller's."""
        if self._loop is None or not self._loop.is_running():
            raise StoreError("its crawl has ended")
        future = asyncio.run_coroutine_threadsafe(self._perform(name, operation), self._loop)
        if threading.get_ident() == self._loop_thread:  # Only `forget` deletes from there.
            self._pending.add(future)
            future.add_done_callback(self._pending.discard)
            return None
        try:
            return future.result()
        except Exception as error:  # Each storage client has errors of its own.
            raise StoreError(f"{type(error).__name__}: {error}") from error

    async def _perform(self, name: str, operation: Callable[[CrawleeStore], Awaitable[Any]]) -> Any:
        if name not in self._opened:
            self._opened[name] = await self._open(name=name)
        return await operation(self._opened[name])


class _Backend:
    def __init__(self, stores: NamedStores, store_name: str) -> None:
        self._stores = stores
        self._store_name = store_name

    def get(self, name: str) -> bytes | None:
        value = self._stores.call(self._store_name, lambda store: store.get_value(name))
        return value if isinstance(value, bytes) else None

    def set(self, name: str, value: bytes, seconds: int | None) -> None:
        self._stores.call(
            self._store_name, lambda store: store.set_value(name, value, "application/octet-stream")
        )

    def delete(self, name: str) -> None:
        self._stores.call(self._store_name, lambda store: store.delete_value(name))
