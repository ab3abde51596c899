"""Sending from a thread, which waits in Python so that timeouts are exact and Ctrl-C is seen."""

from __future__ import annotations

import select
import sys
import time
from typing import TYPE_CHECKING

import pycurl

from fetchonce.net.transfer import Transfer
from fetchonce.store.forks import at_fork

if TYPE_CHECKING:
    from fetchonce.core.messages import Reply
    from fetchonce.core.steps import Send
    from fetchonce.net.sinks import Sink

_MAX_IDLE_LINES = 32
_CONNECTIONS_PER_LINE = 10
_LONGEST_WAIT = 0.25  # Windows does not wake a `select` for Ctrl-C.


class _Line:
    """A handle with its open connections, used by one thread at a time."""

    def __init__(self) -> None:
        self.curl = pycurl.Curl()
        self.multi = pycurl.CurlMulti()
        self.sockets: dict[int, int] = {}
        """What libcurl waits for on each socket."""
        self.multi.setopt(pycurl.M_MAXCONNECTS, _CONNECTIONS_PER_LINE)
        self.multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)

    def _watch(self, wanted: int, socket: int, multi: object, data: object) -> None:
        if wanted in (pycurl.POLL_REMOVE, pycurl.POLL_NONE):
            self.sockets.pop(socket, None)
        else:
            self.sockets[socket] = wanted

    def perform(self, transfer: Transfer) -> tuple[int, str]:
        multi = self.multi
        multi.add_handle(self.curl)
        running = multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)[1]
        while running:
            timer = multi.timeout()
            wait = min(
                transfer.time_left(), timer / 1000 if timer >= 0 else _LONGEST_WAIT, _LONGEST_WAIT
            )
            for socket in _ready(self.sockets, wait) or [pycurl.SOCKET_TIMEOUT]:
                running = multi.socket_action(socket, 0)[1]
        _, _, failed = multi.info_read()
        multi.remove_handle(self.curl)
        return (failed[0][1], failed[0][2]) if failed else (0, "")

    def close(self) -> None:
        self.multi.close()
        self.curl.close()


if sys.platform == "win32":

    def _ready(sockets: dict[int, int], seconds: float) -> list[int]:
        if not sockets:
            time.sleep(seconds)
            return []
        reading = [socket for socket, wanted in sockets.items() if wanted & pycurl.POLL_IN]
        writing = [socket for socket, wanted in sockets.items() if wanted & pycurl.POLL_OUT]
        return list(set().union(*select.select(reading, writing, writing, seconds)))

else:
    _EVENTS = {
        pycurl.POLL_IN: select.POLLIN,
        pycurl.POLL_OUT: select.POLLOUT,
        pycurl.POLL_INOUT: select.POLLIN | select.POLLOUT,
    }

    def _ready(sockets: dict[int, int], seconds: float) -> list[int]:
        watcher = select.poll()  # `select` fails in a process with many files open.
        for socket, wanted in sockets.items():
            watcher.register(socket, _EVENTS[wanted])
        return [socket for socket, _ in watcher.poll(seconds * 1000)]


_idle: list[_Line] = []


def send(step: Send, sink: Sink | None = None) -> Reply:
    try:
        line = _idle.pop()
    except IndexError:
        line = _Line()
    try:
        transfer = Transfer(line.curl, step, sink)
        outcome = line.perform(transfer)
        line.curl.reset()
    except BaseException:
        line.close()
        raise
    if len(_idle) < _MAX_IDLE_LINES:
        _idle.append(line)
    else:
        line.close()
    return transfer.result(*outcome)


def _close_idle() -> None:
    """Two processes on one connection would read each other's responses."""
    while _idle:
        _idle.pop().close()


# One that another thread returns during the fork is the parent's: the child must not even close it.
_inherited: list[_Line] = []


def _disown_idle() -> None:
    _inherited.extend(_idle)
    _idle.clear()


at_fork(before=_close_idle, child=_disown_idle)
