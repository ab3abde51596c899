"""Fetch a URL once. Every later run gets it from one cache, whichever tool asks."""

from fetchonce.core.version import VERSION as __version__

# Names are imported when they are first used, so that `import fetchonce` loads almost nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from fetchonce import fetcher
    from fetchonce.client.clients import AsyncClient, Client
    from fetchonce.client.downloads import Download
    from fetchonce.client.functions import afetch, download, fetch, fetch_many
    from fetchonce.core.errors import (
        BodyTooLarge,
        CacheFormatError,
        DecodingError,
        Error,
        FileError,
        HTTPStatusError,
        InvalidJSON,
        InvalidURL,
        MissingExtra,
        NetworkError,
        NotCached,
        Rejected,
        StoreError,
        Throttled,
        Timeout,
        TLSError,
        TooManyRedirects,
        UsageError,
    )
    from fetchonce.core.headers import Headers
    from fetchonce.core.http_rules import HttpRules
    from fetchonce.core.response import Response
    from fetchonce.integrations.install import install, uninstall

__all__ = [
    "AsyncClient",
    "BodyTooLarge",
    "CacheFormatError",
    "Client",
    "DecodingError",
    "Download",
    "Error",
    "FileError",
    "HTTPStatusError",
    "Headers",
    "HttpRules",
    "InvalidJSON",
    "InvalidURL",
    "MissingExtra",
    "NetworkError",
    "NotCached",
    "Rejected",
    "Response",
    "StoreError",
    "TLSError",
    "Throttled",
    "Timeout",
    "TooManyRedirects",
    "UsageError",
    "__version__",
    "afetch",
    "download",
    "fetch",
    "fetch_many",
    "fetcher",
    "install",
    "uninstall",
]

_HOMES = {
    "AsyncClient": "client.clients",
    "Client": "client.clients",
    "Download": "client.downloads",
    "Headers": "core.headers",
    "HttpRules": "core.http_rules",
    "Response": "core.response",
    "afetch": "client.functions",
    "download": "client.functions",
    "fetch": "client.functions",
    "fetch_many": "client.functions",
    "install": "integrations.install",
    "uninstall": "integrations.install",
}
_SUBMODULES = ("fetcher", "integrations", "pipeline", "words")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _SUBMODULES:
            return import_module(f"fetchonce.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'fetchonce' has no attribute {name!r}")
        value = globals()[name] = getattr(
            import_module(f"fetchonce.{_HOMES.get(name, 'core.errors')}"), name
        )
        return value

    def __dir__() -> list[str]:
        return list(__all__)
