"""Running a callback of any kind to its end, before Scrapy sees any of its output.

Pipelines and middlewares change what they are given, so the output is recorded before they run.
"""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import arg_to_iter

from fetchonce.integrations.scrapy.downloader import on_download
from fetchonce.integrations.scrapy.objects.errors import Unreplayable

if TYPE_CHECKING:
    from scrapy.http import Response

    from fetchonce.integrations.scrapy.objects.effects import Effects
    from fetchonce.integrations.scrapy.objects.inputs import Inputs

MAX_OUTPUTS = 100_000
MAX_HELD_SECONDS = 10.0


class Call:
    """One live call, in Scrapy's two stages: middlewares get ready before a generator runs.

    If it is cut short, `hindrance` says why, and `in_full` goes on with it.
    """

    def __init__(self, inputs: Inputs, effects: Effects) -> None:
        self.inputs = inputs
        self.effects = effects
        self.outputs: list[Any] = []
        self._failure: Unreplayable | None = None
        self.is_alone = True
        """Whether no other callback ran while this one was suspended."""
        self._rest: Iterator[Any] | AsyncIterator[Any] = iter(())
        self._error: Exception | None = None

    async def start(self, callback: Callable[..., Any], response: Response) -> None:
        with self._observed():
            result = await ensure_awaitable(callback(response, **response.cb_kwargs))
            self._rest = result if isinstance(result, AsyncIterator) else iter(arg_to_iter(result))

    async def gather(self) -> None:
        deadline = time.monotonic() + MAX_HELD_SECONDS
        with self._observed():
            if isinstance(self._rest, AsyncIterator):
                async for output in self._rest:
                    if not self._hold(output, deadline):
                        break
            else:
                for output in self._rest:
                    if not self._hold(output, deadline):
                        break

    def hindrance(self) -> Unreplayable | None:
        """Once it has been gathered, why its output must not be stored, if that is so."""
        inputs = self.inputs
        if failure := self._failure or self.effects.failure or inputs.failure:
            return failure
        if not inputs.state.is_current():
            return Unreplayable("changed_state", "it changed the spider or a global")
        if not (self.is_alone or inputs.are_current()):
            return Unreplayable("changed_state", "another callback may have changed its inputs")
        return None

    async def in_full(self) -> AsyncIterator[Any]:
        for output in self.outputs:
            yield output
        self.outputs.clear()
        if self._error is not None:
            try:
                raise self._error
            finally:
                self._error = None  # Its traceback would keep the response alive in a cycle.
        if isinstance(self._rest, AsyncIterator):
            async for output in self._rest:
                yield output
        else:
            for output in self._rest:
                yield output

    @contextmanager
    def _observed(self) -> Iterator[None]:
        token = on_download.set(self._note_download)
        try:
            with self.inputs.watching(), self.effects.watching():
                yield
        except Exception as error:
            self._error = error
            self._failure = Unreplayable("raised", f"it raised {type(error).__name__}")
        finally:
            on_download.reset(token)

    def _hold(self, output: object, deadline: float) -> bool:
        self.outputs.append(output)
        if len(self.outputs) > MAX_OUTPUTS or time.monotonic() > deadline:
            self._failure = Unreplayable("long_output", "its output is too long to hold back")
        return self._failure is None

    def _note_download(self) -> None:
        self._failure = Unreplayable("outside_world", "it awaits other pages")
