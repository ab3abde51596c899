"""One store object for each cache in a process, since file locks belong to the whole process."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from fetchonce.core.errors import UsageError
from fetchonce.store.forks import ForkSafeLock
from fetchonce.store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from fetchonce.core.store import Store

_stores: WeakValueDictionary[str, Store] = WeakValueDictionary()
_lock = ForkSafeLock()


def is_url(name: str) -> bool:
    # A `Path` makes "redis:/host" of a URL. As a folder's name, it would show the password.
    return "://" in name or name.lower().startswith(("redis:", "rediss:"))


def open_store(location: str | os.PathLike[str] | None = None) -> Store:
    """The store in a folder, at a Redis URL, or in the user's cache folder.

    Nothing is created, and no connection made, until it is used.
    """
    name = default_folder() if location is None else os.fspath(location)
    if not is_url(name):
        name = os.path.realpath(os.path.expanduser(name))
    with _lock:
        store = _stores.get(name)
        if store is None:
            store = _stores[name] = _redis_store(name) if is_url(name) else SQLiteStore(name)
        return store


def _redis_store(url: str) -> Store:
    scheme = url.partition(":")[0].strip().lower()
    if scheme not in ("redis", "rediss"):
        # The rest may hold a password.
        raise UsageError(f"cache cannot be a {scheme}:// URL: give a folder or a redis:// URL")
    from fetchonce.store.redis import RedisStore
    from fetchonce.store.redis_address import RedisAddress

    return RedisStore(RedisAddress(url))


def default_folder() -> str:
    from platformdirs import user_cache_dir

    return user_cache_dir("fetchonce", appauthor=False)
