"""Answering a `Range` request from a complete response (RFC 9110 §14)."""

from __future__ import annotations

import re

from fetchonce.core.headers import Headers


def byte_range(asked: str, if_range: str | None, headers: Headers, size: int) -> range | None:
    """The one satisfiable range that is asked for, or None to leave the request to the server."""
    found = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", asked.strip().lower())
    if found is None or not (found[1] or found[2]):
        return None
    # §13.1.5: only a strong validator will do.
    if if_range is not None and (if_range != headers.get("etag") or if_range.startswith("W/")):
        return None
    if found[1]:
        wanted = range(int(found[1]), min(size, int(found[2]) + 1) if found[2] else size)
    else:
        wanted = range(max(0, size - int(found[2])), size)
    return wanted or None


def partial_headers(headers: Headers, part: range, size: int) -> Headers:
    return headers.replacing(
        [
            ("Content-Range", f"bytes {part.start}-{part.stop - 1}/{size}"),
            ("Content-Length", str(len(part))),
        ]
    )
