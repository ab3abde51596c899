"""The cache behind aiohttp."""

from fetchonce.extras import needs_extra

with needs_extra("aiohttp"):
    from fetchonce.integrations.aiohttp.session import CachedSession

__all__ = ["CachedSession"]
