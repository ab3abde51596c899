"""A client certificate, which is known by what it holds: one path may name many over time."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from fetchonce.core.traits import short_hash


class Certificate(NamedTuple):
    fingerprint: str
    chain: bytes = b""
    key: bytes = b""
    problem: str = ""
    """Why fetchonce cannot send it. Another library may have loaded it while it was there."""


def read_certificate(chain_path: str, key_path: str) -> Certificate:
    try:
        chain, key = Path(chain_path).read_bytes(), Path(key_path).read_bytes()
    except OSError as error:
        problem = f"cert cannot be read from {error.filename}: {error.strerror}"
        return Certificate(os.path.abspath(chain_path), problem=problem)
    return Certificate(short_hash(chain.hex()), chain, key)
