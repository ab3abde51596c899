"""Leases as locks on single bytes of one file, which the system frees when their process dies."""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from threading import RLock
from weakref import WeakSet

from xxhash import xxh3_64_intdigest

from fetchonce.store.forks import at_fork

if sys.platform == "win32":
    import msvcrt

    def _set_lock(file: int, offset: int, *, locked: bool) -> None:
        os.lseek(file, offset, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(file: int, offset: int, *, locked: bool) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, offset)


class FileLease:
    __slots__ = ("_leases", "offset")

    def __init__(self, leases: FileLeases, offset: int) -> None:
        self._leases = leases
        self.offset = offset

    def release(self) -> None:
        self._leases.release(self.offset, id(self))

    # An interrupt can come between taking a lease and arranging for its release.
    __del__ = release


class FileLeases:
    """The leases of one cache. The file's locks tell processes apart, and `_held` threads."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: int | None = None
        self.forget_parent()
        _all.add(self)

    def try_take(self, key: bytes) -> FileLease | None:
        """Raises `OSError` if the file cannot be opened or locked at all."""
        lease = FileLease(self, xxh3_64_intdigest(key) % (2**31 - 1))
        with self._lock:
            if lease.offset in self._held:
                return None
            if self._file is None:
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            self._held[lease.offset] = id(lease)
            try:
                _set_lock(self._file, lease.offset, locked=True)
            except OSError as error:
                del self._held[lease.offset]
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    return None
                raise
            return lease

    def release(self, offset: int, holder: int) -> None:
        with self._lock:
            if self._held.get(offset) == holder and self._file is not None:
                with suppress(OSError):
                    _set_lock(self._file, offset, locked=False)
                del self._held[offset]

    def close(self) -> None:
        """Close the file, unless that would free a lease that another thread holds."""
        with self._lock:
            if self._file is not None and not self._held:
                file, self._file = self._file, None
                os.close(file)

    def forget_parent(self) -> None:
        self._lock = RLock()
        self._held: dict[int, int] = {}


_all: WeakSet[FileLeases] = WeakSet()


def _forget_parent() -> None:
    for leases in _all:
        leases.forget_parent()


at_fork(child=_forget_parent)
