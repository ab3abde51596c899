"""Reaching a cluster's Redis, without which there is no going on."""

from __future__ import annotations

from fetchonce import log
from fetchonce.core.errors import Error, StoreError
from fetchonce.store.redis_address import RedisAddress
from fetchonce.store.redis_collector import memory_settings
from fetchonce.store.redis_link import RedisLink

_MAX_PAUSE = 0.5


def link_to(url: str) -> RedisLink:
    """Unlike a cache's, it tries again soon after a failure."""
    return RedisLink(RedisAddress(url), _MAX_PAUSE)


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
