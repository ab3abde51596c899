"""From a cache to an archive, less its secrets."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from fetchonce.client.archives.capture import format_of
from fetchonce.client.archives.sharing import is_private, without_secrets
from fetchonce.client.inspection.progress import Progress, batches
from fetchonce.core.errors import FileError
from fetchonce.core.messages import Entry

if TYPE_CHECKING:
    from fetchonce.client.inspection.selection import Selection
    from fetchonce.core.catalog import Catalog, Row

PRIVATE = "fetched with credentials"
_RECEIPT = "downloads too large to be stored"
_DAMAGED = "damaged, or removed meanwhile"
_GZIP_LEVEL, _GZIP_FRAME = 3, 31


class Exported(NamedTuple):
    entries: int
    skipped: dict[str, int]
    """How many were left out, by reason."""


def export(catalog: Catalog, path: object, selection: Selection, include_private: bool) -> Exported:
    name, archive_format = format_of(path)
    source = _Source(catalog, include_private)
    with _replacing(name, 0o600 if include_private else 0o666) as file, Progress() as progress:

        def compress(piece: bytes) -> None:
            file.write(zlib.compress(piece, _GZIP_LEVEL, _GZIP_FRAME))

        entries = progress.over(source.entries(selection.rows(catalog)), "exporting")
        archive_format.write(entries, compress if name.lower().endswith(".gz") else file.write)
        if not source.count and os.path.isfile(name) and os.path.getsize(name):
            raise FileError(f"there is nothing to export, so {name} was left as it is")
    return Exported(source.count, source.skipped)


class _Source:
    def __init__(self, catalog: Catalog, include_private: bool) -> None:
        self._catalog, self._include_private = catalog, include_private
        self.count = 0
        self.skipped: dict[str, int] = {}

    def entries(self, rows: Iterable[Row]) -> Iterator[Entry]:
        for batch in batches(rows, lambda row: row.stored_size):
            for entry in self._catalog.entries([row.key for row in batch]):
                if entry is None or entry.flags & Entry.RECEIPT:
                    self._skip(_DAMAGED if entry is None else _RECEIPT)
                elif not self._include_private and is_private(entry):
                    self._skip(PRIVATE)
                else:
                    self.count += 1
                    yield entry if self._include_private else without_secrets(entry)

    def _skip(self, reason: str) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + 1


@contextmanager
def _replacing(name: str, mode: int) -> Iterator[BinaryIO]:
    """A file that takes the place of `name` only once it is whole."""
    target = os.path.realpath(name)
    part = f"{target}.{os.urandom(4).hex()}.part"
    try:
        if os.path.isdir(target):
            raise FileError(f"cannot write {name}: it is a folder")
        with open(part, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            yield file
        os.replace(part, target)
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {name}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            os.remove(part)
