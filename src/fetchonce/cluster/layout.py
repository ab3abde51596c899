"""What a cluster keeps in Redis, and under which names. `docs/cluster.md` describes it."""

from __future__ import annotations

import os
import re

from fetchonce.core.version import VERSION

NAMESPACE = "fetchonce:cluster"
ACTOR = "run_unit"

# Dramatiq's own keys
HEARTBEATS = f"{NAMESPACE}:__heartbeats__"
TAKEN = f"{NAMESPACE}:__acks__."
# Prefixes
JOB = f"{NAMESPACE}:job:"
RESULTS = f"{NAMESPACE}:results:"
LATEST = f"{NAMESPACE}:latest:"

JOB_SECONDS = 60
"""How long a job outlives the last sign of the command that asked for it."""

QUEUE = "units-" + re.sub(r"[^A-Za-z0-9]", "-", VERSION)
"""Each release has its own queue, so that a unit only ever meets the code that it is for."""


def new_token() -> str:
    return os.urandom(8).hex()
