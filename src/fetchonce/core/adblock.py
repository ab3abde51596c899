"""The `adblock` option. A list changes the rendered page, so its rules count in the key."""

from __future__ import annotations

import os
from functools import lru_cache
from hashlib import sha256

MAX_LIST_BYTES = 64 * 2**20


def read_rules(path: str) -> bytes:
    """A list's rules in UTF-8, however it was saved."""
    path = os.path.abspath(os.path.expanduser(path))
    try:
        found = os.stat(path)
        return _read(path, found.st_mtime_ns, found.st_size)
    except OSError as error:
        raise ValueError(f"a file that can be read ({error.strerror})") from None


@lru_cache(maxsize=8)
def _read(path: str, *marks_of_change: int) -> bytes:
    from w3lib.encoding import html_to_unicode

    with open(path, "rb") as file:
        content = file.read(MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise ValueError(f"a list of at most {MAX_LIST_BYTES // 2**20} MiB")
    text = html_to_unicode(None, content)[1]
    # Nearly any line is a valid rule, so an archive or a web page would block at random.
    if "\0" in text or text.lstrip().startswith("<"):
        raise ValueError("an AdBlock list, which is plain text with one rule on each line")
    return "\n".join(filter(None, map(str.strip, text.splitlines()))).encode()


@lru_cache(maxsize=8)
def fingerprint(lists: tuple[bytes, ...]) -> str:
    return sha256(b"\n".join(sorted(set(lists)))).hexdigest()
