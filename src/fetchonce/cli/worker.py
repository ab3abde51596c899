"""`fetchonce worker`: run the units of `run` and `words` that were started with --cluster."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

from fetchonce.core.errors import UsageError
from fetchonce.core.options import parse_option
from fetchonce.core.version import VERSION
from fetchonce.net.cores import usable_cores

MAX_COUNT = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "example:\n"
        "  fetchonce worker redis://10.0.0.5:6379/0 --env API_TOKEN    # on each machine\n"
        "  fetchonce run config.yaml --cluster redis://10.0.0.5:6379/0"
    )
    parser.add_argument("url", metavar="REDIS_URL", help="the Redis that carries the work")
    parser.add_argument(
        "--processes", type=_count, metavar="N", help="processes to run (default: one a core)"
    )
    parser.add_argument(
        "--threads",
        type=_count,
        default=64,
        metavar="N",
        help="units of work that each process runs at once (default: 64)",
    )
    parser.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="a variable of this environment that jobs may use as ${NAME}; may be repeated",
    )
    parser.add_argument(
        "--cache", metavar="WHERE", help="a folder or another Redis (default: REDIS_URL)"
    )
    parser.add_argument(
        "--max-size",
        metavar="SIZE",
        help="that cache's size (default: half of Redis's maxmemory, else 1GiB; a folder's: 10GiB)",
    )


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_COUNT):
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MAX_COUNT}")
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    from fetchonce.cluster.serving import WorkerSettings, log_to_terminal  # isort: skip
    from fetchonce.cluster.reaching import check_redis, link_to
    from fetchonce.cluster.supervising import supervise
    from fetchonce.store.registry import open_store

    size = arguments.max_size
    max_size: Any = None if size is None else parse_option("max_size", size, "--max-size")
    link = link_to(arguments.url)
    settings = WorkerSettings(
        arguments.url, arguments.threads, arguments.cache, max_size, _environment(arguments.env)
    )
    cache = open_store(arguments.cache or arguments.url)
    log_to_terminal()
    check_redis(link)
    processes = arguments.processes or usable_cores()
    print(
        f"fetchonce {VERSION} worker for {link.address.shown}\n"
        f"  processes: {processes}, threads in each: {settings.threads}\n"
        f"  cache: {cache.location}\n"
        f"  variables: {', '.join(settings.environment) or 'none'}",
        file=sys.stderr,
    )
    supervise(settings, processes, link)
    return 0


def _environment(given: list[str]) -> dict[str, str]:
    if any("=" in text for text in given):
        raise UsageError("--env takes only a name. Set its value in the worker's environment.")
    names = [name.strip() for text in given for name in text.split(",")]
    if missing := [name for name in names if name not in os.environ]:
        raise UsageError(f"--env {missing[0]}: that variable is not set in this environment")
    return {name: os.environ[name] for name in names}
