"""One request to the server: its turn at the host, and its retries."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fetchonce.core.errors import NetworkError, Throttled
from fetchonce.core.http_fields import parse_retry_after
from fetchonce.core.steps import CLOCK, Flow, Prepare, Send, Sleep
from fetchonce.core.store import RESERVATION_SECONDS
from fetchonce.core.units import HOUR, MINUTE, format_duration

if TYPE_CHECKING:
    from fetchonce.core.keys import Query
    from fetchonce.core.messages import Reply

RETRIED_STATUSES = frozenset({429, 502, 503, 504})
MAX_SILENT_WAIT = 2 * MINUTE
"""A longer `Retry-After` is reported to the caller, not slept through."""
MAX_HOLD_OFF = HOUR
"""One stray `Retry-After` must not lock a host out for days."""
_FIRST_BACKOFF, _MAX_BACKOFF = 0.5, 30.0
# Requests reach the server a little unevenly, and it must never count more than the rate.
_RATE_MARGIN = 1.02


def send(
    query: Query, edits: Mapping[str, str | None], whole: bool = False
) -> Flow[tuple[Reply, float, float]]:
    """Gives the last attempt's reply, with the times at which it was asked for and arrived."""
    options, host = query.options, query.request.url.host
    step = Send(
        query.request, {**edits, **query.cookies.edits} if query.cookies else edits, options, whole
    )
    retries = options.retries if query.is_read else 0
    attempt = 0
    while True:
        yield from wait_for_turn(host, options.rate)
        sent_at = yield CLOCK
        try:
            reply: Reply = yield step
        except NetworkError as error:
            if attempt >= retries or not error.transient:
                raise
            yield Sleep(_backoff(attempt))
        else:
            now = yield CLOCK
            if reply.status not in RETRIED_STATUSES:
                return reply, sent_at, now
            pause = parse_retry_after(
                reply.headers.get("retry-after"), reply.headers.get("date"), now
            )
            if pause:
                yield ("hold_off", host, min(pause, MAX_HOLD_OFF))
            if attempt >= retries or (pause or 0) > MAX_SILENT_WAIT:
                return reply, sent_at, now
            if not pause:
                yield Sleep(_backoff(attempt))
        attempt += 1


def wait_for_turn(host: str, interval: float) -> Flow[None]:
    """Wait out the host's `Retry-After`, and `interval` seconds since its last request."""
    has_turn = not interval
    while True:
        yield Prepare(host)
        if (pause := (yield ("held_off", host))) > MAX_SILENT_WAIT:
            error = Throttled(f"{host} asked for no requests for another {format_duration(pause)}")
            error.retry_at = (yield CLOCK) + pause
            raise error
        if pause > 0:
            has_turn = not interval
            yield Sleep(pause)
        elif has_turn:
            return
        else:
            has_turn, wait = yield ("take_turn", host, interval * _RATE_MARGIN)
            if not has_turn:
                yield Sleep(max(wait - RESERVATION_SECONDS / 2, 0.001))
            elif wait > 0:
                yield Sleep(wait, has_turn=True)


def _backoff(attempt: int) -> float:
    jitter = 0.5 + os.urandom(1)[0] / 510
    return float(min(_FIRST_BACKOFF * 2 ** min(attempt, 16), _MAX_BACKOFF) * jitter)
