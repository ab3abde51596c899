"""How much of the machine this process may use."""

import os
import sys


def usable_cores() -> int:
    """As `os.process_cpu_count` of Python 3.13: `taskset` and a container's cpuset count."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
