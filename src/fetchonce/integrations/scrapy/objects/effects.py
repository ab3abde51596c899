"""What a callback does outside the crawl while it is recorded, as Python's audit events tell.

`outside` finds what code may do, by the names in it. This sees what it did do, through any library.
"""

from __future__ import annotations

import os
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from traceback import walk_stack
from typing import Any

from xxhash import xxh3_128_hexdigest

from fetchonce.integrations.scrapy.objects.codec import Node
from fetchonce.integrations.scrapy.objects.errors import Unreplayable
from fetchonce.integrations.scrapy.objects.sources import INSTALL_FOLDERS

_DEEDS = {
    "open": "uses files",
    "sqlite3.connect": "uses a database",
    **dict.fromkeys(("socket.connect", "socket.sendto", "http.client.send"), "uses the network"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), "runs programs"),
}
_KEEPERS_OF_TABLES = (
    *("importlib.metadata.", "importlib_metadata."),
    *("mimetypes.", "tldextract.", "tzlocal."),
)
"""They load installed packages, file types, domain suffixes and the time zone on first use."""

_recorded: ContextVar[Effects | None] = ContextVar("effects", default=None)


class AppendedFiles:
    """The files to which a crawl's callbacks add lines.

    A replay adds none, so it will do only while the file has the lines of the recorded call.
    """

    def __init__(self) -> None:
        self._sizes_before: dict[str, int] = {}
        """What this crawl adds may be the same text, but it is another page's."""

    def size(self, path: str) -> int:
        size = os.path.getsize(path) if os.path.isfile(path) else 0
        self._sizes_before.setdefault(path, size)
        return size

    def still_hold(self, appended: Node) -> bool:
        for path, start, end, digest in appended:
            self.size(path)
            if end > self._sizes_before[path] or _digest(path, start, end) != digest:
                return False
        return True


class Effects:
    """Those of one call."""

    def __init__(self, files: AppendedFiles) -> None:
        self.failure: Unreplayable | None = None
        self._files = files
        self._starts: dict[str, int] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        token = _recorded.set(self)
        try:
            yield
        finally:
            _recorded.reset(token)

    def appended(self) -> Node:
        """What the call added to files, for `AppendedFiles.still_hold`."""
        spans = [(path, start, self._files.size(path)) for path, start in self._starts.items()]
        return [[*span, _digest(*span)] for span in spans]

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            file, _, flags = arguments
            if isinstance(file, int) or _is_part_of_python(path := os.fsdecode(file)):
                return
            if flags & os.O_APPEND and not flags & os.O_RDWR:
                self._starts.setdefault(path, self._files.size(path))
                return
        cause = path if event == "open" else event
        self.failure = self.failure or Unreplayable("outside_world", f"it {_DEEDS[event]}: {cause}")


@cache
def _listen() -> None:
    """A hook cannot be removed, so a crawl that only replays never adds it."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _DEEDS and (effects := _recorded.get()) and not _is_loading_a_table():
            effects.note(event, arguments)

    sys.addaudithook(hook)


def _is_loading_a_table() -> bool:
    modules = (frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe()))
    return any(f"{name}.".startswith(_KEEPERS_OF_TABLES) for name in modules)


def _is_part_of_python(file: str) -> bool:
    """Whether it is code or a library's own data, which a first call may load."""
    path = Path(os.path.realpath(file))
    return (
        path.suffix == ".py"
        or not {"__pycache__", *INSTALL_FOLDERS}.isdisjoint(path.parts)
        or any(
            path.is_relative_to(os.path.realpath(folder))
            for folder in (sysconfig.get_path("stdlib"), *zoneinfo.TZPATH)
        )
    )


def _digest(path: str, start: int, end: int) -> str | None:
    try:
        with open(path, "rb") as file:
            file.seek(start)
            return xxh3_128_hexdigest(file.read(end - start))
    except OSError:
        return None
