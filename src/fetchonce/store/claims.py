"""A small file that one holder at a time may read and write, among threads and processes."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

if sys.platform == "win32":
    import msvcrt

    def _lock(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


class FileClaim:
    """The system frees the claim if its process dies. An empty file is removed on release."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = -1

    def try_take(self) -> bool:
        file = os.open(self._path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        try:
            _lock(file)
            # The holder before may have removed the file between the opening and the locking.
            is_taken = os.path.samestat(os.fstat(file), os.stat(self._path))
        except (BlockingIOError, PermissionError, FileNotFoundError):
            is_taken = False
        except OSError:
            is_taken = True  # Some network file systems have no locks.
        if is_taken:
            self._file = file
        else:
            os.close(file)
        return is_taken

    def read(self) -> bytes:
        os.lseek(self._file, 0, os.SEEK_SET)
        return os.read(self._file, 1 << 20)

    def write(self, content: bytes) -> None:
        os.ftruncate(self._file, 0)
        os.lseek(self._file, 0, os.SEEK_SET)
        os.write(self._file, content)

    def release(self) -> None:
        is_empty = not os.fstat(self._file).st_size
        if sys.platform == "win32":  # It cannot remove a file that is open.
            os.close(self._file)
        if is_empty:
            with suppress(OSError):
                os.unlink(self._path)
        if sys.platform != "win32":
            os.close(self._file)
