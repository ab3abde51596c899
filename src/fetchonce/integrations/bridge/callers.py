"""Who a request comes from: the client that sends it, and the session of its cookie jar."""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING, Any

from fetchonce.core.cookies import Session

if TYPE_CHECKING:
    from types import FrameType

_MAX_DEPTH = 24

_sessions: dict[int, Session] = {}
"""By the identity of the jar, since some jars are not hashable."""


def session_of(jar: object) -> Session:
    """The one session of a cookie jar, for as long as that lives."""
    session = _sessions.get(id(jar))
    if session is None:
        session = _sessions.setdefault(id(jar), Session())
        weakref.finalize(jar, _sessions.pop, id(jar), None).atexit = False
    return session


def retire(jar: object) -> None:
    """Let other jars be handed the stored cookies of one whose client has been closed."""
    if session := _sessions.get(id(jar)):
        session.grants.clear()


def send_call(client_class: type) -> dict[str, Any] | None:
    """The variables of the `client.send()` call that led here, if there is one.

    requests and httpx do not tell an adapter which client is calling. One adapter may serve many,
    and to take them for one cookie jar would join their sessions.
    """
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_MAX_DEPTH):
        if frame is None:
            break
        if frame.f_code.co_name == "send":
            variables = frame.f_locals
            if isinstance(variables.get("self"), client_class):
                return variables
        frame = frame.f_back
    return None
