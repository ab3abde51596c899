"""The cache behind requests."""

from fetchonce.extras import needs_extra

with needs_extra("requests"):
    from fetchonce.integrations.requests.session import CachedSession, CachingAdapter

__all__ = ["CachedSession", "CachingAdapter"]
