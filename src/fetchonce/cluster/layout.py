"""What a cluster keeps in Redis, and under which names. `docs/cluster.md` describes it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from fetchonce.core.version import VERSION

NAMESPACE = "fetchonce:cluster"
ACTOR = "run_unit"
HEARTBEAT_MILLISECONDS = 10_000
"""A process that is silent for this long is taken for dead, and its units are queued again."""

# Dramatiq's own keys
HEARTBEATS = f"{NAMESPACE}:__heartbeats__"
TAKEN = f"{NAMESPACE}:__acks__."
# Prefixes
JOB = f"{NAMESPACE}:job:"
RESULTS = f"{NAMESPACE}:results:"
LATEST = f"{NAMESPACE}:latest:"

JOB_SECONDS = 60
"""How long a job outlives the last sign of the command that asked for it."""


def queue_of(release: str) -> str:
    """Each release has its own queue, so that a unit only ever meets the code that it is for."""
    return "units-" + re.sub(r"[^A-Za-z0-9]", "-", release)


QUEUE = queue_of(VERSION)


def new_token() -> str:
    return os.urandom(8).hex()


class Member(NamedTuple):
    """A worker's process. Its name among Dramatiq's heartbeats says all that others need."""

    release: str
    worker: str
    threads: int
    process: str

    @property
    def name(self) -> str:
        return "/".join(map(str, self))

    @staticmethod
    def named(name: bytes) -> Member | None:
        parts = re.fullmatch(r"([\w.+!-]+)/(\w+)/([0-9]{1,4})/(\w+)", name.decode("latin-1"))
        return Member(parts[1], parts[2], int(parts[3]), parts[4]) if parts else None
