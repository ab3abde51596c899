"""The two drivers, blocking and asyncio, which perform a flow's steps with a given sender."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fetchonce.core.browse import browse, with_cookies
from fetchonce.core.errors import NetworkError
from fetchonce.core.flow import decide, plain_hit
from fetchonce.core.keys import Query
from fetchonce.core.response import Response, StreamingResponse
from fetchonce.core.steps import CLOCK, Background, Prepare, Send, Sleep

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.browse import Visitor
    from fetchonce.core.messages import Reply, Request
    from fetchonce.core.options import Options
    from fetchonce.core.steps import Flow, Step
    from fetchonce.core.store import Lease

T = TypeVar("T")

_READS = ("load", "variants", "read_note", "neighbours")


class Run(Generic[T]):
    """A flow under way. It performs the steps that are done at once, and hands back the others."""

    __slots__ = ("_flow", "_gateway", "_lease", "_may_block", "result")

    result: T

    def __init__(self, flow: Flow[T], gateway: Gateway, *, may_block: bool = True) -> None:
        """Unless it `may_block`, calls to a remote store are handed back too, for `call_store`."""
        self._flow = flow
        self._gateway = gateway
        self._may_block = may_block or not gateway.remote
        self._lease: Lease | None = None

    def resume(self, value: object = None, error: NetworkError | None = None) -> Step | None:
        """Give the last step's outcome. Returns the next step, or None once `result` is set."""
        flow = self._flow
        try:
            step = flow.send(value) if error is None else flow.throw(error)
            while True:
                if step is CLOCK:
                    step = flow.send(time.time())
                elif type(step) is tuple and self._may_block:
                    step = flow.send(self.call_store(step))
                else:
                    return step
        except StopIteration as end:
            self.result = result = end.value
        if isinstance(result, Response):
            _make_forgettable(result, self._gateway)
            if self._lease is not None and isinstance(result, StreamingResponse) and result.finish:
                result.lease, self._lease = self._lease, None
        return None

    def call_store(self, step: Any) -> object:
        if step[0] != "try_lease":
            return self._gateway.call(step)
        self._release()  # Holding one while waiting for another could end in a deadlock.
        lease = self._gateway.call(step)
        self._lease = None if lease is True else lease
        return lease is not None

    @property
    def holds_lease(self) -> bool:
        return self._lease is not None

    def _release(self) -> None:
        lease, self._lease = self._lease, None
        if lease is not None:
            lease.release()

    def close(self) -> None:
        """To be called however the flow ends."""
        if self._lease is not None:
            self._release()
        self._flow.close()


class Sender:
    """A blocking way to send."""

    def send(self, step: Send) -> Reply:
        raise NotImplementedError

    def prepare(self, step: Prepare) -> None:
        pass

    def in_background(self, step: Background, gateway: Gateway) -> None:
        from fetchonce.client.background import refresh_in_thread

        refresh_in_thread(step, gateway, self)


def run(flow: Flow[T], gateway: Gateway, sender: Sender) -> T:
    running = Run(flow, gateway)
    try:
        step = running.resume()
        while step is not None:
            reply, failure = None, None
            if isinstance(step, Send):
                try:
                    reply = sender.send(step)
                except NetworkError as error:
                    failure = error
            elif isinstance(step, Prepare):
                sender.prepare(step)
            elif isinstance(step, Sleep):
                time.sleep(step.seconds)
            elif isinstance(step, Background):
                sender.in_background(step, gateway)
            step = running.resume(reply, failure)
        return running.result
    finally:
        running.close()


def begin(
    request: Request, options: Options, gateway: Gateway, visitor: Visitor, may_block: bool = True
) -> Response | Flow[Response]:
    """A plain hit, or else the flow of `browse`, which goes on from this lookup."""
    now = time.time()
    if not may_block and gateway.remote:
        return browse(request, options, visitor, now)
    sent = request if visitor.jar is None else with_cookies(request, options, visitor.jar, [], now)
    query = Query(sent, options, visitor)
    entry = gateway.load(query.key, query.policy.seconds) if query.may_be_served else None
    if entry is not None and (response := plain_hit(query, entry, now)) is not None:
        response.delete_entry = gateway.delete
        return response
    return browse(request, options, visitor, now, decide(query, entry, now))


def answer_from_cache(flow: Response | Flow[Response], gateway: Gateway) -> Response | None:
    """The result of what was begun, if reading the store is all it takes. Else it is given up."""
    if isinstance(flow, Response):
        _make_forgettable(flow, gateway)
        return flow
    try:
        step = next(flow)
        while True:
            if type(step) is tuple and step[0] in _READS:
                step = flow.send(gateway.call(step))
            elif step is CLOCK:
                step = flow.send(time.time())
            else:
                return None
    except StopIteration as end:
        response: Response = end.value
    _make_forgettable(response, gateway)
    return response


def _make_forgettable(response: Response, gateway: Gateway) -> None:
    response.delete_entry = gateway.delete
    for hop in response.history:
        hop.delete_entry = response.delete_entry


class AsyncSender:
    """A way to send from an event loop."""

    async def send(self, step: Send) -> Reply:
        raise NotImplementedError

    async def prepare(self, step: Prepare) -> None:
        pass

    async def sleep(self, step: Sleep) -> None:
        import asyncio

        await asyncio.sleep(step.seconds)

    async def in_thread(self, function: Any, *arguments: object) -> object:
        import asyncio

        return await asyncio.to_thread(function, *arguments)

    def in_background(self, step: Background, gateway: Gateway) -> None:
        raise NotImplementedError


async def run_async(flow: Flow[T], gateway: Gateway, sender: AsyncSender) -> T:
    running = Run(flow, gateway, may_block=False)
    try:
        step = running.resume()
        while step is not None:
            value: object = None
            failure = None
            if isinstance(step, Send):
                try:
                    value = await sender.send(step)
                except NetworkError as error:
                    failure = error
            elif isinstance(step, Prepare):
                await sender.prepare(step)
            elif isinstance(step, Sleep):
                await sender.sleep(step)
            elif isinstance(step, Background):
                sender.in_background(step, gateway)
            else:
                value = await sender.in_thread(running.call_store, step)
            step = running.resume(value, failure)
        if running.holds_lease and gateway.remote:
            await sender.in_thread(running.close)
        return running.result
    finally:
        running.close()
