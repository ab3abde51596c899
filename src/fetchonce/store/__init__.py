"""The stores that hold a cache, and the way from the `cache` option to one of them."""

from fetchonce.core.messages import Entry
from fetchonce.core.store import Lease, Store
from fetchonce.store.registry import open_store

__all__ = ["Entry", "Lease", "Store", "open_store"]
