"""One store object for each cache in a process, since file locks belong to the whole process."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from fetchonce.core.errors import UsageError
from fetchonce.core.secrets import mask_text
from fetchonce.store.forks import ForkSafeLock
from fetchonce.store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from fetchonce.core.store import Store

_stores: WeakValueDictionary[str, Store] = WeakValueDictionary()
_lock = ForkSafeLock()


def open_store(location: str | os.PathLike[str] | None = None) -> Store:
    """The store in a folder, or in the user's cache folder. Nothing is created until it is used."""
    name = default_folder() if location is None else os.fspath(location)
    if "://" in name:
        raise UsageError(f"cache cannot be {mask_text(name)!r}: give a folder")
    name = os.path.realpath(os.path.expanduser(name))
    with _lock:
        store = _stores.get(name)
        if store is None:
            store = _stores[name] = SQLiteStore(name)
        return store


def default_folder() -> str:
    from platformdirs import user_cache_dir

    return user_cache_dir("fetchonce", appauthor=False)
