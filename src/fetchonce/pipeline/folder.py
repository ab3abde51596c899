"""The files of a run. A file is there whole or not at all, so one that exists is done."""

from __future__ import annotations

import errno
import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core.errors import FileError
from fetchonce.pipeline.errors import Failure
from fetchonce.terminal import printable

if TYPE_CHECKING:
    from typing import TextIO

ERROR_LOG = "error.log"
_PART_PREFIX, _PART_SUFFIX = ".fetchonce-", ".part"
_FATAL = (errno.ENOSPC, errno.EROFS, errno.EDQUOT)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path or "."
        self.folds_case = sys.platform in ("win32", "darwin")
        self._prefix = os.path.join(os.path.abspath(self.path), "")
        self._part = f"{self._prefix}{_PART_PREFIX}{os.urandom(8).hex()}{_PART_SUFFIX}"

    def prepare(self) -> None:
        """Create it, remove what a killed run left, and see whether `A` and `a` are one name."""
        os.makedirs(self._prefix, exist_ok=True)
        with os.scandir(self._prefix) as entries:
            for entry in entries:
                if entry.name.startswith(_PART_PREFIX) and entry.name.endswith(_PART_SUFFIX):
                    with suppress(OSError):
                        os.remove(entry)
        with suppress(OSError):  # A finished job needs no right to write.
            open(self._part, "wb").close()
            self.folds_case = self.has(os.path.basename(self._part).upper())
            os.remove(self._part)

    def absolute(self, name: str) -> str:
        return self._prefix + name

    def has(self, name: str) -> bool:
        return os.path.exists(self._prefix + name)

    def read(self, name: str) -> bytes | None:
        path = self._prefix + name
        try:
            if os.access(path, os.F_OK):  # Far cheaper than an exception, on a first run.
                with open(path, "rb", buffering=0) as file:
                    return file.readall()
        except OSError:
            pass
        return None

    def write(self, name: str, content: bytes) -> None:
        path = self._prefix + name
        try:
            try:
                self._replace(path, content)
            except FileNotFoundError:  # Its folder is new, or another run has just tidied up.
                os.makedirs(os.path.dirname(path), exist_ok=True)
                self._replace(path, content)
        except OSError as error:
            cause = f"cannot write {os.path.join(self.path, name)}: {error.strerror}"
            # Downloading the rest would be in vain.
            is_fatal = error.errno in _FATAL or not os.access(self._prefix, os.W_OK)
            raise (FileError if is_fatal else Failure)(cause) from error

    def _replace(self, path: str, content: bytes) -> None:
        with open(self._part, "wb", buffering=0) as file:
            while content:
                content = content[file.write(content) :]
        os.replace(self._part, path)

    def close(self) -> None:
        with suppress(OSError):
            os.remove(self._part)


class ErrorLog:
    """`error.log` in the working directory. The first failure creates it."""

    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._file: TextIO | None = None

    def add(self, uri: str, cause: str) -> None:
        if not self._enabled:
            return
        now = time.localtime()
        stamp = time.strftime(f"%Y-{_MONTHS[now.tm_mon - 1]}-%d %H.%M.%S", now)
        try:
            self._file = self._file or open(ERROR_LOG, "a", buffering=1, encoding="utf-8")  # noqa: SIM115
            self._file.write(printable(f"{stamp} > Failed: {uri} : {cause}") + "\n")
        except OSError as error:
            log.warn(f"cannot write {ERROR_LOG}: {error.strerror}")
            self._enabled = False

    def close(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
