"""The words of a list of sites: `crawl` from Python, and what `fetchonce words` runs."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fetchonce.words.api import PageResult, SiteResult, crawl

__all__ = ["PageResult", "SiteResult", "crawl"]

if not TYPE_CHECKING:
    # On first use, since the processes that parse pages import this package too.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'fetchonce.words' has no attribute {name!r}")
        from fetchonce.words import api

        return getattr(api, name)
