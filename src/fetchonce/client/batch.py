"""`fetch_many`: a window over the input, in which hits are answered at once and misses overlap."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any

from fetchonce.client.driver import answer_from_cache, begin
from fetchonce.core.errors import Error, UsageError, fails_every_url
from fetchonce.core.response import Response

if TYPE_CHECKING:
    import asyncio

    from fetchonce.client.gateway import Gateway
    from fetchonce.client.slots import Slots
    from fetchonce.core.browse import Visitor
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options

CONCURRENCY, PER_HOST = 16, 6
MAX_CONCURRENCY = 1000
# While the next result is late, those after it wait in memory, up to these limits.
_MAX_WAITING, _MAX_WAITING_BYTES = 10_000, 48 * 2**20
_PATIENCE_SECONDS = 0.05


class Limits:
    """The arguments that `fetch_many` has beyond those of `fetch`, checked."""

    def __init__(self, urls: object, errors: str, concurrency: object, per_host: object) -> None:
        if isinstance(urls, str | bytes) or not isinstance(urls, Iterable | AsyncIterable):
            raise UsageError(
                f"urls must be a list or another iterable of URLs, not {type(urls).__name__}"
            )
        if errors not in ("raise", "return"):
            raise UsageError(f'errors cannot be {errors!r}: give "raise" or "return"')
        self.returns_errors = errors == "return"
        self.concurrency = _at_once("concurrency", concurrency, CONCURRENCY)
        self.per_host = _at_once("per_host", per_host, PER_HOST)


def _at_once(name: str, value: object, default: int) -> int:
    if value is None:
        return default
    if type(value) is not int or not 1 <= value <= MAX_CONCURRENCY:
        raise UsageError(
            f"{name} cannot be {value!r}: give a whole number from 1 to {MAX_CONCURRENCY}"
        )
    return value


class _Job:
    __slots__ = ("is_fatal", "outcome")

    def __init__(
        self, outcome: Response | BaseException | None = None, *, is_fatal: bool = False
    ) -> None:
        self.outcome = outcome
        self.is_fatal = is_fatal


class Batch:
    """The consumer's side adds and takes jobs, and an event loop finishes them.

    They may be different threads, so each counter is written by one side only.
    """

    def __init__(
        self,
        prepare: Callable[[str], tuple[Request, Visitor]],
        options: Options,
        gateway: Gateway,
        limits: Limits,
    ) -> None:
        self._prepare, self._limits = prepare, limits
        self._options, self._gateway = options, gateway
        self._window: deque[_Job] = deque()
        self._is_exhausted = False
        self._ahead = self._usual_ahead = 2 * limits.concurrency
        self._moved_at = time.monotonic()
        self._started = self._finished = 0
        self._bytes_hit = self._bytes_fetched = self._bytes_taken = 0
        self._unlaunched: deque[tuple[_Job, Request, Visitor]] = deque()
        self._slots: Slots | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._wake: Callable[[], object] = lambda: None

    def results(self, urls: Iterable[str]) -> Generator[Response | Error, None, None]:
        if not isinstance(urls, Iterable):
            raise UsageError("urls is an async iterable, which only AsyncClient.fetch_many takes")
        source, progress = iter(urls), threading.Event()
        self._wake = progress.set
        loop = None
        try:
            while True:
                progress.clear()
                while self._wants_more():
                    try:
                        url = next(source)
                    except Exception as end:
                        self._end_input(end)
                        break
                    # With more than one unlaunched, a launch is on its way.
                    if self._add(url) and len(self._unlaunched) == 1:
                        from fetchonce.net.loop_thread import background_loop

                        loop = background_loop()
                        loop.call_soon_threadsafe(self._launch)
                if not self._window:
                    return
                if self._window[0].outcome is not None:
                    yield self._take()
                else:
                    progress.wait(_PATIENCE_SECONDS)
                    self._look_further()
        finally:
            if loop is not None and self._started > self._finished:
                loop.call_soon_threadsafe(self._cancel)

    async def async_results(
        self, urls: Iterable[str] | AsyncIterable[str]
    ) -> AsyncGenerator[Response | Error, None]:
        import asyncio

        source: Any = aiter(urls) if isinstance(urls, AsyncIterable) else iter(urls)
        progress = asyncio.Event()
        self._wake = progress.set
        try:
            while True:
                progress.clear()
                while self._wants_more():
                    try:
                        url = (
                            await anext(source) if isinstance(urls, AsyncIterable) else next(source)
                        )
                    except Exception as end:
                        self._end_input(end)
                        break
                    if self._add(url, may_block=False):
                        self._launch()
                if not self._window:
                    return
                if self._window[0].outcome is not None:
                    yield self._take()
                    continue
                timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, progress.set)
                await progress.wait()
                timer.cancel()
                self._look_further()
        finally:
            self._cancel()

    def _wants_more(self) -> bool:
        window, unfinished = self._window, self._started - self._finished
        if self._is_exhausted or not window:
            return not self._is_exhausted
        if self._bytes_hit + self._bytes_fetched - self._bytes_taken > _MAX_WAITING_BYTES:
            return False
        if window[0].outcome is not None:
            return unfinished > 0 and len(window) < self._usual_ahead
        return (
            unfinished < self._ahead
            and len(window) < _MAX_WAITING
            and (len(window) < 2 * self._usual_ahead or self._ahead > self._usual_ahead)
        )

    def _look_further(self) -> None:
        """While the next result is late and slots are free, later URLs may be on faster hosts."""
        now = time.monotonic()
        is_late = self._window[0].outcome is None and now - self._moved_at > _PATIENCE_SECONDS
        if is_late and self._slots and self._slots.has_room:
            self._moved_at = now
            self._ahead = min(self._ahead + self._limits.concurrency, _MAX_WAITING)

    def _end_input(self, end: Exception) -> None:
        self._is_exhausted = True
        if not isinstance(end, StopIteration | StopAsyncIteration):
            self._window.append(_Job(end, is_fatal=True))  # Earlier URLs still get their turn.

    def _add(self, url: str, *, may_block: bool = True) -> bool:
        """Returns whether the URL must wait for the event loop."""
        job = _Job()
        self._window.append(job)
        try:
            request, visitor = self._prepare(url)
            if may_block or not self._gateway.remote:
                begun = begin(request, self._options, self._gateway, visitor)
                job.outcome = answer_from_cache(begun, self._gateway)
        except Exception as error:
            job.outcome = error
            return False
        if isinstance(job.outcome, Response):
            self._bytes_hit += len(job.outcome.content)
            return False
        self._started += 1
        self._unlaunched.append((job, request, visitor))
        return True

    def _take(self) -> Response | Error:
        job = self._window.popleft()
        outcome = job.outcome
        self._moved_at = time.monotonic()
        if self._ahead > self._usual_ahead and len(self._window) < self._usual_ahead:
            self._ahead = self._usual_ahead
        if isinstance(outcome, Response):
            self._bytes_taken += len(outcome.content)
            return outcome
        if (
            isinstance(outcome, Error)
            and self._limits.returns_errors
            and not fails_every_url(outcome)
            and not job.is_fatal
        ):
            return outcome
        assert outcome is not None
        raise outcome

    def _launch(self) -> None:
        import asyncio

        from fetchonce.client.slots import Slots

        self._slots = self._slots or Slots(self._limits.concurrency, self._limits.per_host)
        while self._unlaunched:
            task = asyncio.create_task(self._fetch(self._slots, *self._unlaunched.popleft()))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _fetch(self, slots: Slots, job: _Job, request: Request, visitor: Visitor) -> None:
        outcome: Response | BaseException
        try:
            outcome = await slots.fetch(request, self._options, visitor, self._gateway)
            self._bytes_fetched += len(outcome.content)
        except (Exception, SystemExit) as error:  # A `reject` that exits must not end the loop.
            outcome = error
        job.outcome = outcome
        self._finished += 1
        # A consumer that wakes for each result fights the loop for the interpreter. While enough
        # is queued, it comes by itself when its patience ends.
        if self._started - self._finished <= self._limits.concurrency * 1.5:
            self._wake()

    def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
