"""A hop of a library that runs on an event loop."""

from __future__ import annotations

import asyncio
import copy
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from fetchonce.client.background import quiet_refresh
from fetchonce.client.driver import AsyncSender, run_async
from fetchonce.client.senders import ASYNC_SENDER
from fetchonce.integrations.bridge.body import AsyncBody
from fetchonce.integrations.bridge.hop import BaseHop, Edits, R, sending
from fetchonce.integrations.bridge.marks import marked_unstored

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.cookies import Session
    from fetchonce.core.messages import Reply, Request
    from fetchonce.core.steps import Background, Send

_refreshes: WeakKeyDictionary[object, dict[bytes, asyncio.Task[None]]] = WeakKeyDictionary()
"""By the owner of the connections that they use, and then by key."""


async def finish_refreshes(owner: object) -> None:
    """To be awaited before `owner` closes its connections."""
    if tasks := _refreshes.get(owner):
        await asyncio.wait(tasks.values())


class AsyncHop(BaseHop[R, AsyncBody], AsyncSender):
    _refresh_due: Background | None = None

    async def transmit(self, edits: Edits) -> R:
        """Send the request with these changes, and leave the body unread."""
        raise NotImplementedError

    async def close_live(self, live: R) -> None:
        raise NotImplementedError

    async def answer(self, request: Request, session: Session) -> R:
        try:
            outcome = await run_async(self._exchange(request, session), self.terms.gateway, self)
        except BaseException:
            await self._discard()
            raise
        if self._refresh_due is not None:
            await self._start_refresh(self._refresh_due)
        if self._passes_over_live(outcome):
            await self._discard()
        return self._answered(outcome)

    async def pass_on(self, method: str, url: str) -> R:
        """Send a request that is left alone."""
        self._refuse_if_offline(method, url)
        with sending():
            return marked_unstored(await self.transmit({}), "bypass")

    async def send(self, step: Send) -> Reply:
        await self._discard()
        if step.options.render:
            return await ASYNC_SENDER.send(step)
        with sending(), self._errors_for_flow():
            own = await self.transmit(step.edits)
        body = self._opened(own)
        try:
            await self.read_ahead(step, body)
            return self._reply(step, body)
        finally:
            if step.whole:
                await self._discard()

    async def read_ahead(self, step: Send, body: AsyncBody) -> None:
        if self._reads_ahead(step, body):
            await read_to_end(body)

    def in_background(self, step: Background, gateway: Gateway) -> None:
        self._refresh_due = step

    async def refresh(self, step: Background) -> None:
        await run_async(step.flow, self.terms.gateway, self)

    async def _start_refresh(self, step: Background) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # Under trio, no task may outlive the call that started it.
            await self._refresh_quietly(step)
            return
        tasks = _refreshes.setdefault(self.owner, {})
        if step.key not in tasks:
            tasks[step.key] = loop.create_task(copy.copy(self)._refresh_quietly(step))
            tasks[step.key].add_done_callback(lambda _: tasks.pop(step.key))

    async def _refresh_quietly(self, step: Background) -> None:
        with quiet_refresh():
            await self.refresh(step)

    async def _discard(self) -> None:
        if self.live is not None:
            (own, _), self.live = self.live, None
            await self.close_live(own)


async def read_to_end(body: AsyncBody) -> None:
    """Read ahead, for as long as the body may yet be stored."""
    try:
        while body.is_arriving:
            await body.step()
    except Exception as error:
        body.failure = error
