"""Sending under asyncio, with one pool of connections for each event loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING

import pycurl

from fetchonce.core.errors import Timeout
from fetchonce.net.loop_thread import run_in_background
from fetchonce.net.transfer import Transfer
from fetchonce.store.forks import at_fork

if TYPE_CHECKING:
    from fetchonce.core.messages import Reply
    from fetchonce.core.steps import Send
    from fetchonce.net.sinks import Sink

_MAX_IDLE = 64
_LONGEST_WAIT = 3600.0


class _Pool:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.multi = pycurl.AsyncCurlMulti()
        self.multi.setopt(pycurl.M_MAXCONNECTS, _MAX_IDLE)
        self.idle: list[pycurl.Curl] = []
        self.lifetime = self._live(loop)

    async def _live(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None]:
        # A loop has no hook for its end, but it does close the generators that were started on it.
        try:
            yield
        finally:
            _pools.pop(loop, None)
            await self.multi.aclose()


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}
_inherited: list[_Pool] = []


async def send(
    step: Send, sink: Sink | None = None, admits: Callable[[str], bool] | None = None
) -> Reply:
    """`admits` is shown the connection's address, and may keep the request from being sent."""
    loop = asyncio.get_running_loop()
    if (pool := _pools.get(loop)) is None:
        if isinstance(loop, getattr(asyncio, "ProactorEventLoop", ())):
            # Windows' default loop cannot watch libcurl's sockets.
            return await asyncio.wrap_future(run_in_background(send(step, sink, admits)))
        for closed in [other for other in list(_pools) if other.is_closed()]:
            _pools.pop(closed, None)
        pool = _pools[loop] = _Pool(loop)
        await anext(pool.lifetime)
    curl = pool.idle.pop() if pool.idle else pycurl.Curl()
    transfer = Transfer(curl, step, sink)
    if admits:
        verdicts = {True: pycurl.PREREQFUNC_OK, False: pycurl.PREREQFUNC_ABORT}
        curl.setopt(pycurl.PREREQFUNCTION, lambda address, *_: verdicts[admits(address)])
    outcome = await _perform(pool.multi.add_handle(curl), transfer)
    curl.reset()
    if len(pool.idle) < _MAX_IDLE:
        pool.idle.append(curl)
    return transfer.result(*outcome)


class _Watchdog:
    """Cancels a transfer whose server has been silent for too long."""

    def __init__(self, done: asyncio.Future[pycurl.Curl], transfer: Transfer) -> None:
        self._done, self._transfer = done, transfer
        self.timeout: Timeout | None = None
        self._check()

    def _check(self) -> None:
        try:
            wait = min(self._transfer.time_left(), _LONGEST_WAIT)
            self.timer = self._done.get_loop().call_later(wait, self._check)
        except Timeout as error:
            self.timeout = error
            self._done.cancel()  # This takes the handle out of the pool.


async def _perform(done: asyncio.Future[pycurl.Curl], transfer: Transfer) -> tuple[int, str]:
    watchdog = _Watchdog(done, transfer)
    try:
        await done
    except pycurl.error as error:
        return error.args[0], str(error.args[-1])
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if watchdog.timeout is None or (task is not None and task.cancelling()):
            raise
        raise watchdog.timeout from None
    finally:
        watchdog.timer.cancel()
    return 0, ""


def _disown_pools() -> None:
    """The connections are the parent's: a child must neither use nor close them."""
    _inherited.extend(_pools.values())
    _pools.clear()


at_fork(child=_disown_pools)
