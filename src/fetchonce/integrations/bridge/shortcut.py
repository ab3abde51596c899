"""What the integrations' quick ways to a hit have in common."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING

from fetchonce.client.driver import answer_from_cache
from fetchonce.core.errors import NotCached
from fetchonce.core.flow import decide, plain_hit
from fetchonce.core.keys import Query

if TYPE_CHECKING:
    from fetchonce.core.cookies import Session
    from fetchonce.core.messages import Request
    from fetchonce.core.response import Response
    from fetchonce.integrations.bridge.terms import Terms

is_sent_as_written = re.compile(
    r"https?://[a-z0-9.-]++(?::[0-9]++)?+(?:/(?!\.)[\w.~-]*+)*+(?:\?[\w.~=&+,-]++)?+", re.ASCII
).fullmatch
"""Whether httpx and yarl leave a URL's key alone. They requote much that a browser would keep."""


def quick_hit(request: Request, terms: Terms, session: Session) -> Response | None:
    """The answer, if it is at hand and leaves its library nothing to do: no cookie or redirect."""
    options, gateway, _ = terms
    if gateway.remote or options.reject is not None:  # A second try would not be for free.
        return None
    query, now = Query(request, options, session), time.time()
    entry = gateway.load(query.key, query.policy.seconds) if query.may_be_served else None
    try:
        begun = (entry and plain_hit(query, entry, now)) or decide(query, entry, now)
        response = answer_from_cache(begun, gateway)
    except NotCached:
        return None
    if response is None or response.status_code != 200 or response.headers.sets_cookie:
        return None
    return response
