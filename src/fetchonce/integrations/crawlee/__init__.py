"""The cache for Crawlee's HTTP crawlers."""

from fetchonce.extras import needs_extra

with needs_extra("crawlee"):
    from fetchonce.integrations.crawlee.client import CacheableCrawlee
    from fetchonce.integrations.crawlee.options import make_cacheable

__all__ = ["CacheableCrawlee", "make_cacheable"]
