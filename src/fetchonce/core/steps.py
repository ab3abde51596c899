"""What the flow asks of a driver. It yields a step, and is given the result or the failure."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options

T = TypeVar("T")


class Send:
    """Send a request. Gives a `Reply`, or throws `NetworkError`."""

    __slots__ = ("edits", "options", "request", "whole")

    def __init__(
        self, request: Request, edits: Mapping[str, str | None], options: Options, whole: bool
    ) -> None:
        self.request = request
        self.edits = edits
        """Headers to put in place of the request's own, by lower-cased name. None removes one."""
        self.options = options
        self.whole = whole
        """Whether the body must be read to its end, since no caller is waiting for it."""


class Prepare:
    """Get ready to send to a host, so that its turn is not spent on loading code or queueing."""

    __slots__ = ("host",)

    def __init__(self, host: str) -> None:
        self.host = host


class Sleep:
    __slots__ = ("has_turn", "seconds")

    def __init__(self, seconds: float, *, has_turn: bool = False) -> None:
        self.seconds = seconds
        self.has_turn = has_turn
        """Whether it ends at a reserved turn, so that the request must follow at once."""


class Clock:
    """Gives the Unix time."""


class Background:
    """Run a flow without waiting for it, unless one with the same key is under way."""

    __slots__ = ("flow", "key")

    def __init__(self, key: bytes, flow: Flow[object]) -> None:
        self.key = key
        self.flow = flow


StoreCall = tuple[str, *tuple[Any, ...]]
"""The name of a `Store` method and its arguments. Gives its result, or None if the store fails.

A lease that `try_lease` gives is held until the flow ends or asks for another. If the store
fails, `try_lease` gives True, and turns are kept within the process.
"""

Step = StoreCall | Send | Prepare | Sleep | Clock | Background
Flow = Generator[Step, Any, T]

CLOCK = Clock()
