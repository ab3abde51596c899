"""The DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte."""

from __future__ import annotations

import asyncio
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Any

Message = dict[str, Any]
Listener = Callable[[str, Message], None]

CRASHED = "Inspector.targetCrashed"
"""The event for a tab whose process has died. Every tab gets it when the browser dies."""


class Refused(Exception):
    """The browser answered a command with an error."""


class Crashed(Exception):
    """The browser, or the process of a tab, is gone."""


class Connection:
    """Belongs to one event loop. Threads serve the pipes, which Windows cannot poll."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.is_open = True
        self._loop = asyncio.get_running_loop()
        self._pipes = [incoming, outgoing]
        self._ids = count(1)
        self._sessions: dict[str, Session] = {}
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self.root = self.session("")
        for serve, pipe in ((self._read, incoming), (self._write, outgoing)):
            threading.Thread(target=serve, args=[pipe], name="fetchonce", daemon=True).start()

    def session(self, name: str) -> Session:
        self._sessions[name] = Session(self, name)
        return self._sessions[name]

    def end_session(self, session: Session) -> None:
        self._sessions.pop(session.name, None)
        session.receive({"method": CRASHED})

    def post(self, session: str, method: str, parameters: Message) -> int:
        number = next(self._ids)
        message = {"id": number, "method": method, "params": parameters}
        message |= {"sessionId": session} if session else {}
        self._outbox.put(json.dumps(message).encode() + b"\0")
        return number

    def disown(self) -> None:
        """For a forked child, whose copies of the pipes would keep the browser alive."""
        while self._pipes:
            os.close(self._pipes.pop())

    def _write(self, pipe: int) -> None:
        with suppress(OSError):
            while unsent := memoryview(self._outbox.get()):
                while unsent:
                    unsent = unsent[os.write(pipe, unsent) :]
        self._close(pipe)

    def _read(self, pipe: int) -> None:
        begun: list[bytes] = []
        with suppress(OSError, ValueError):
            while data := os.read(pipe, 1 << 18):
                *ended, rest = data.split(b"\0")
                if ended:
                    ended[0] = b"".join([*begun, ended[0]])
                    begun.clear()
                    messages = [json.loads(text.decode(errors="replace")) for text in ended]
                    self._loop.call_soon_threadsafe(self._deliver, messages)
                begun.append(rest)
        self._close(pipe)
        self._loop.call_soon_threadsafe(self.end)

    def _close(self, pipe: int) -> None:
        self._pipes.remove(pipe)
        os.close(pipe)

    def _deliver(self, messages: list[Message]) -> None:
        for message in messages:
            if session := self._sessions.get(message.get("sessionId", "")):
                session.receive(message)

    def end(self) -> None:
        """Close the pipe, at which the browser exits, and fail whatever waits for it."""
        self.is_open = False
        self._outbox.put(b"")
        for session in list(self._sessions.values()):
            self.end_session(session)


class Session:
    """The commands and events of one tab, or of the browser itself."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self.is_alive = connection.is_open
        self.listener: Listener = lambda event, details: None
        self._connection = connection
        self._awaited: dict[int, asyncio.Future[Message]] = {}

    def tell(self, method: str, **parameters: object) -> None:
        """Send a command whose outcome does not matter."""
        self._connection.post(self.name, method, parameters)

    async def ask(self, method: str, **parameters: object) -> Message:
        if not self.is_alive:
            raise Crashed
        number = self._connection.post(self.name, method, parameters)
        self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            answer = await self._awaited[number]
        finally:
            del self._awaited[number]
        if "error" in answer:
            raise Refused(f"{method}: {answer['error'].get('message')}")
        if "result" not in answer:
            raise Crashed
        result: Message = answer["result"]
        return result

    def receive(self, message: Message) -> None:
        event = message.get("method")
        if event == CRASHED:
            self.is_alive = False
        for number in self._awaited if event == CRASHED else [message.get("id", 0)]:
            if (answer := self._awaited.get(number)) and not answer.done():
                answer.set_result(message)
        if event:
            self.listener(event, message.get("params", {}))
