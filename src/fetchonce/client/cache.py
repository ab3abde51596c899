"""`client.cache`: looking into a cache, and tending it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from fetchonce.client.inspection.selection import Filters, Selection
from fetchonce.client.inspection.stored import Listed, Stored, final_variant, variants_of
from fetchonce.core.errors import UsageError
from fetchonce.core.options import REQUEST_ARGUMENTS

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fetchonce.client.archives.exporting import Exported
    from fetchonce.client.archives.importing import Imported
    from fetchonce.client.arguments import Template
    from fetchonce.client.clients import CallArguments
    from fetchonce.client.inspection.comparing import Diff
    from fetchonce.client.inspection.explaining import Explanation
    from fetchonce.client.inspection.stats import Stats
    from fetchonce.client.inspection.tending import Collected
    from fetchonce.client.settings import Settings
    from fetchonce.core.browse import Visitor
    from fetchonce.core.catalog import Catalog
    from fetchonce.core.options import Duration, FilePath


class Cache:
    """A client's cache. Nothing here uses the network, or counts as a use of an entry.

    Unlike a fetch, these methods raise `StoreError` if the store fails.
    """

    def __init__(self, settings: Settings, template: Template, visitor: Visitor) -> None:
        self._options, gateway = settings.for_call()
        self._store = gateway.store
        self._settings, self._template, self._visitor = settings, template, visitor

    @property
    def location(self) -> str:
        """The cache's folder, or its Redis URL without the password."""
        return self._store.location

    @property
    def _catalog(self) -> Catalog:
        catalog: Catalog | None = getattr(self._store, "catalog", None)
        if catalog is None:
            raise UsageError(f"{self.location} cannot be listed: only a folder and Redis can")
        return catalog

    def __repr__(self) -> str:
        return f"<Cache {self.location}>"

    def ls(self, pattern: str | None = None, **filters: Unpack[Filters]) -> Iterator[Listed]:
        """The entries that match, latest first, without reading their bodies."""
        return map(Listed, Selection(pattern, filters, self._options).rows(self._catalog))

    def variants(self, url: str) -> list[Listed]:
        """What is stored for a URL: the answer to a plain GET first, and then the newest."""
        return list(map(Listed, variants_of(self._catalog, url, self._options)))

    def show(self, url: str, *, variant: int = 1, follow_redirects: bool = False) -> Stored:
        """One of a URL's `variants`, counted from 1, of any age. Raises `NotCached`."""
        return final_variant(self._catalog, url, variant, self._options, follow_redirects)

    def diff(self, url: str, *, variant: int = 1, context: int = 3) -> Diff:
        """How a URL's body differs from the one before it. Raises `NotCached`."""
        from fetchonce.client.inspection.comparing import compare_versions

        return compare_versions(self._catalog, url, variant, context, self._options)

    def why(
        self,
        url: str,
        method: str = "GET",
        *,
        path: FilePath | None = None,
        **arguments: Unpack[CallArguments],
    ) -> Explanation:
        """What `fetch` would do with these arguments, or with a `path`, what `download` would."""
        from fetchonce.client.inspection.explaining import explain

        given: dict[str, Any] = dict(arguments)
        parts = {name: given.pop(name) for name in REQUEST_ARGUMENTS.intersection(given)}
        given.pop("max_size", None)  # The cache would remember it.
        request = self._template.request(url, method, jar=self._visitor.jar, **parts)
        options, gateway = self._settings.for_call(given)
        return explain(request, path, options, gateway.store, self._visitor)

    def rm(self, pattern: str, **filters: Unpack[Filters]) -> int:
        """Remove the entries that `ls` gives; "*" matches all. Returns how many there were."""
        from fetchonce.client.inspection.tending import remove

        if pattern is None:
            raise UsageError('rm needs a pattern; "*" matches every entry')
        return remove(self._catalog, Selection(pattern, filters, self._options))

    def gc(
        self,
        *,
        max_size: int | str | None = None,
        older_than: Duration | None = None,
        dry_run: bool = False,
    ) -> Collected:
        """Verify every checksum, and collect garbage now. `max_size` holds for this call only."""
        from fetchonce.client.inspection.tending import collect

        return collect(self._catalog, max_size, older_than, dry_run)

    def stats(self) -> Stats:
        """The cache's entries and sizes: in all, by host and by age."""
        from fetchonce.client.inspection.stats import measure

        return measure(self._catalog, self.location)

    def export(
        self,
        path: FilePath,
        pattern: str | None = None,
        *,
        include_private: bool = False,
        **filters: Unpack[Filters],
    ) -> Exported:
        """Write the entries that `ls` gives to a `.warc`, `.warc.gz` or `.har` file.

        `Set-Cookie`, and what was fetched with credentials, are left out unless `include_private`.
        """
        from fetchonce.client.archives.exporting import export

        selection = Selection(pattern, filters, self._options)
        return export(self._catalog, path, selection, include_private)

    def import_(self, path: FilePath) -> Imported:
        """Fill the cache from a WARC or HAR file. A damaged one changes nothing."""
        from fetchonce.client.archives.importing import import_archive

        return import_archive(self._catalog, path, self._options)
