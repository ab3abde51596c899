"""A worker: it starts its processes, replaces those that die, and stops them when told to."""

from __future__ import annotations

import multiprocessing
import signal
import time
from contextlib import suppress
from multiprocessing import connection

from fetchonce import log
from fetchonce.cluster.layout import new_token
from fetchonce.cluster.members import Member, declare_dead
from fetchonce.cluster.serving import WorkerSettings, serve
from fetchonce.core.errors import Error
from fetchonce.core.version import VERSION
from fetchonce.store.redis_link import RedisLink

_MIN_LIFE_SECONDS = 1.0
_STOP_SECONDS = 20.0


class _Child:
    def __init__(self, settings: WorkerSettings, worker: str) -> None:
        context = multiprocessing.get_context("spawn")
        self.member = Member(VERSION, worker, settings.threads, new_token())
        theirs, self.lifeline = context.Pipe(duplex=False)
        self.process = context.Process(target=serve, args=(settings, self.member, theirs))
        # It inherits this, and so prints no traceback for a Ctrl-C that comes while it starts.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        self.started_at = time.monotonic()
        theirs.close()


def supervise(settings: WorkerSettings, processes: int, link: RedisLink) -> None:
    """Returns after Ctrl-C or SIGTERM. A second one cuts the stopping short."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    worker = new_token()
    children: list[_Child] = []
    try:
        children.extend(_Child(settings, worker) for _ in range(processes))
        while True:
            # With a timeout, since Windows cannot interrupt the wait.
            connection.wait([child.process.sentinel for child in children], 1.0)
            for place, child in enumerate(children):
                if not child.process.is_alive():
                    log.warn(
                        f"a process died (exit code {child.process.exitcode}); starting another"
                    )
                    _declare_dead(link, child)
                    time.sleep(max(0.0, child.started_at + _MIN_LIFE_SECONDS - time.monotonic()))
                    children[place] = _Child(settings, worker)
    except KeyboardInterrupt:
        log.warn("stopping; unfinished units go back to the queue")
    finally:
        _stop(children, link)


def _stop(children: list[_Child], link: RedisLink) -> None:
    with suppress(KeyboardInterrupt):
        for child in children:
            child.lifeline.close()
        deadline = time.monotonic() + _STOP_SECONDS
        for child in children:
            child.process.join(max(0.0, deadline - time.monotonic()))
    for child in children:
        child.process.kill()
        child.process.join()
        _declare_dead(link, child)


def _declare_dead(link: RedisLink, child: _Child) -> None:
    with suppress(Error):  # Without Redis, its silence will tell.
        declare_dead(link, child.member.name)
