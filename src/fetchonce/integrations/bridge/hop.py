"""One request of another library, answered through the flow with that library's way to send."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from fetchonce import log
from fetchonce.client.driver import Sender, run
from fetchonce.client.senders import SENDER
from fetchonce.core.errors import BodyTooLarge, InvalidURL, NetworkError, NotCached
from fetchonce.core.flow import exchange
from fetchonce.core.messages import Request
from fetchonce.core.response import Response, StreamingResponse
from fetchonce.core.secrets import is_credential, mask_text
from fetchonce.core.urls import Url
from fetchonce.integrations.bridge.body import BlockingBody, Body
from fetchonce.integrations.bridge.hosts import is_link_local
from fetchonce.integrations.bridge.marks import REFUSED, marked, marked_unstored, outcomes
from fetchonce.store.forks import at_fork

if TYPE_CHECKING:
    from concurrent.futures import Future

    from fetchonce.client.gateway import Gateway
    from fetchonce.core.cookies import Session
    from fetchonce.core.messages import Pairs, Reply
    from fetchonce.core.steps import Background, Flow, Send
    from fetchonce.integrations.bridge.terms import Bridge, Terms

R = TypeVar("R")
B = TypeVar("B", bound=Body)
Edits = Mapping[str, str | None]

is_sending = ContextVar("is_sending", default=False)
"""True while a miss goes to the network, where `install()` must not cache it a second time."""


_refreshes: WeakKeyDictionary[object, WeakSet[Future[object]]] = WeakKeyDictionary()
"""By the owner of the connections that they use."""
at_fork(child=_refreshes.clear)


@contextmanager
def sending() -> Iterator[None]:
    token = is_sending.set(True)
    try:
        yield
    finally:
        is_sending.reset(token)


def finish_refreshes(owner: object) -> None:
    """To be called before `owner` closes its connections."""
    for refresh in list(_refreshes.pop(owner, ())):
        refresh.exception()


class LibraryError(NetworkError):
    """A library's error, on its way through the flow. Its caller gets the original."""

    def __init__(self, original: Exception, *, transient: bool) -> None:
        super().__init__(type(original).__name__)
        self.original = original
        self.transient = transient


def refusal(why: str) -> NotCached:
    """For a request that the flow never sees, and that must not be sent offline."""
    outcomes[REFUSED] += 1
    return NotCached(f"offline, and {why}")


def adds_credentials(before: Pairs, after: Pairs) -> bool:
    added = set(after).difference(before)
    return any(is_credential(name) or name.lower() == "cookie" for name, _ in added)


@cache
def _warn_of_gained_credentials() -> None:
    log.warn(
        "an adapter or transport behind the cache adds credentials, so its responses are not "
        "stored; name the account with identity"
    )


def flow_request(
    method: str, url: str, headers: Pairs, body: bytes | None, *, incidental: bool
) -> Request | None:
    """A request as the flow takes it, or None for one that is left alone.

    `headers` are without the library's defaults, but for `Host`.
    """
    try:
        location = Url(url)
    except InvalidURL:
        return None
    if incidental and is_link_local(location.hostname):
        return None
    if headers:
        if any(name.lower() == "upgrade" for name, _ in headers):
            return None
        default = "Host", location.host
        headers = [header for header in headers if header != default]
    return Request(method, location, headers, body)


class BaseHop(Generic[R, B]):
    """`R` is the library's response. A subclass converts messages, and sends."""

    _bridge: Bridge
    terms: Terms
    owner: object
    """What holds the connections, and must call `finish_refreshes` before it closes them."""
    in_memory = False
    """Whether the caller is known to read the whole body at once."""
    gained_credentials = False
    """Whether the request was given any on its way out, which its key knows nothing of."""
    live: tuple[R, B] | None = None
    """The last response from the network, with its body."""

    def is_network_error(self, error: Exception) -> bool:
        raise NotImplementedError

    def is_lasting(self, error: Exception) -> bool:
        """Whether a network error would only come again, or as with a timeout, take as long."""
        raise NotImplementedError

    def is_made_up(self, live: R) -> bool:
        """Whether a response is known to come from no connection, as a mock's does."""
        return False

    def open_body(self, live: R) -> B:
        raise NotImplementedError

    def with_body(self, live: R, body: B) -> R:
        """The live response, made to read from `body` and to have its headers."""
        raise NotImplementedError

    def rebuilt(self, response: Response) -> R:
        """The library's response for one that it did not receive itself."""
        raise NotImplementedError

    def _refuse_if_offline(self, method: str, url: str) -> None:
        if self.terms.options.offline:
            raise refusal(f"{method} {mask_text(url)} is never cached")

    def _exchange(self, request: Request, session: Session) -> Flow[Response | LibraryError]:
        """The flow. It returns the library's error, so that ours is no part of its traceback."""
        try:
            return (yield from exchange(request, self.terms.options, session, time.time()))
        except LibraryError as failure:
            return failure
        except NotCached:
            outcomes[REFUSED] += 1
            raise

    def _passes_over_live(self, outcome: Response | LibraryError) -> bool:
        """Whether the server was asked, and the answer is a stored one all the same."""
        return self.live is not None and isinstance(outcome, Response) and outcome.from_cache

    def _opened(self, live: R) -> B:
        body = self.open_body(live)
        self.live = live, body
        if self.gained_credentials and self.terms.options.identity is None:
            _warn_of_gained_credentials()
            body.give_up()
        elif self.terms.options.incidental and self.is_made_up(live):
            body.give_up()
        return body

    def _reads_ahead(self, step: Send, body: B) -> bool:
        """Whether to read the body before the flow goes on, so that it learns of a failure."""
        return step.whole or not body.head.has_body or (self.in_memory and self._is_read(step))

    def _is_read(self, step: Send) -> bool:
        # The flow must hear of a write's status, even if its body is cut off.
        return step.request.method in ("GET", "HEAD") or step.options.cache_post

    def _for_flow(self, error: Exception) -> LibraryError:
        is_lasting = isinstance(error, BodyTooLarge) or self.is_lasting(error)
        return LibraryError(error, transient=not is_lasting)

    @contextmanager
    def _errors_for_flow(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.is_network_error(error):
                raise self._for_flow(error) from error
            raise

    def _reply(self, step: Send, body: B) -> Reply:
        if body.failure is not None:
            raise self._for_flow(body.failure)
        reply = body.reply()
        if step.whole and reply.body is None:
            raise NetworkError("the body is too large to store")
        return reply

    def _failed(self, failure: LibraryError) -> R:
        if self.live is None:
            raise failure.original
        self.live[1].give_up()
        return marked_unstored(self.with_body(*self.live), "miss")

    def _answered(self, response: Response | LibraryError) -> R:
        if isinstance(response, LibraryError):
            return self._failed(response)
        self._bridge.is_missing = not response.from_cache
        if self.live is None:
            return marked(self.rebuilt(response), response)
        own, body = self.live
        if isinstance(response, StreamingResponse):
            body.store_when_whole(response, self.terms.gateway, own)
        return marked(own if body.is_untouched else self.with_body(own, body), response)


class Hop(BaseHop[R, BlockingBody], Sender):
    """A hop of a blocking library."""

    def transmit(self, edits: Edits) -> R:
        """Send the request with these changes, and leave the body unread."""
        raise NotImplementedError

    def close_live(self, live: R) -> None:
        raise NotImplementedError

    def answer(self, request: Request, session: Session) -> R:
        try:
            outcome = run(self._exchange(request, session), self.terms.gateway, self)
        except BaseException:
            self._discard()
            raise
        if self._passes_over_live(outcome):
            self._discard()
        return self._answered(outcome)

    def pass_on(self, method: str, url: str) -> R:
        """Send a request that is left alone."""
        self._refuse_if_offline(method, url)
        with sending():
            return marked_unstored(self.transmit({}), "bypass")

    def send(self, step: Send) -> Reply:
        self._discard()
        if step.options.render:
            return SENDER.send(step)
        with sending(), self._errors_for_flow():
            own = self.transmit(step.edits)
        body = self._opened(own)
        try:
            if self._reads_ahead(step, body):
                _read_ahead(body)
            return self._reply(step, body)
        finally:
            if step.whole:
                self._discard()

    def in_background(self, step: Background, gateway: Gateway) -> None:
        Sender.in_background(copy.copy(self), step, gateway)  # This one is about to answer.
        if refresh := gateway.refreshing.get(step.key):
            _refreshes.setdefault(self.owner, WeakSet()).add(refresh)

    def _discard(self) -> None:
        if self.live is not None:
            (own, _), self.live = self.live, None
            self.close_live(own)


def _read_ahead(body: BlockingBody) -> None:
    try:
        while body.is_arriving:
            body.step()
    except Exception as error:
        body.failure = error
