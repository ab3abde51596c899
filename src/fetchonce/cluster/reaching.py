"""First contact with a cluster's Redis, which must answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core.errors import Error, StoreError
from fetchonce.store.redis_collector import memory_settings

if TYPE_CHECKING:
    from fetchonce.store.redis_link import RedisLink


def check_redis(link: RedisLink) -> None:
    try:
        link.call("PING")
        max_memory, policy = memory_settings(link)
    except StoreError as error:
        raise cannot_use(link, error) from error
    if max_memory and policy != "noeviction":
        log.warn(
            f"Redis at {link.address.shown} has maxmemory-policy {policy}, so when it is full it "
            "may drop queued work, which is then done again. Set it to noeviction."
        )


def cannot_use(link: RedisLink, error: StoreError) -> Error:
    return Error(f"cannot reach or use Redis at {link.address.shown}: {error}")
