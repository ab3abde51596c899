"""The flow for a whole call: cookies from a jar, and redirects followed hop by hop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core.cookies import Session
from fetchonce.core.errors import InvalidURL, TooManyRedirects
from fetchonce.core.flow import exchange
from fetchonce.core.jar import Jar, split_cookies
from fetchonce.core.messages import REDIRECTS
from fetchonce.core.redirects import MAX_REDIRECTS, keeps_credentials, named_url, next_request
from fetchonce.core.steps import CLOCK

if TYPE_CHECKING:
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options
    from fetchonce.core.response import Response
    from fetchonce.core.steps import Flow


class Visitor(Session):
    """A session together with its jar."""

    jar: Jar | None = None


def browse(
    first: Request,
    options: Options,
    visitor: Visitor,
    now: float,
    begun: Flow[Response] | None = None,
) -> Flow[Response]:
    """Answer a request with the response at the end of its redirects.

    `begun` is the rest of the first hop, from a driver that has looked for a plain hit.
    """
    request, hop_options = first, options
    history: list[Response] = []
    while True:
        if begun is None:
            sent = with_cookies(request, options, visitor.jar, history, now)
            begun = exchange(sent, hop_options, visitor, now)
        response, begun = (yield from begun), None
        if history and not options.offline and _is_stored_loop(response, history):
            # The server may answer differently by now.
            anew = hop_options.overridden({"refresh": True})
            response = yield from exchange(sent, anew, visitor, now)
        if response.headers.sets_cookie:
            visitor.jar = Jar() if visitor.jar is None else visitor.jar
            lines = response.headers.get_list("set-cookie")
            visitor.jar.receive(request.url, lines, response.timestamp, (yield CLOCK))
        if history:
            response.history = list(history)
        if response.status_code not in REDIRECTS or not options.follow_redirects:
            break
        try:
            target = named_url(request.url, response.headers)
        except InvalidURL as error:
            raise InvalidURL(f"{response.masked_url} redirects, but {error}") from None
        if target is None:
            break
        history.append(response)
        if len(history) > MAX_REDIRECTS:
            for hop in history if not options.offline else ():
                if hop.key is not None:
                    yield ("delete", hop.key)
            raise TooManyRedirects(
                f"{options.shown(first.url)} redirects more than {MAX_REDIRECTS} times"
            )
        if hop_options.cert and not keeps_credentials(request.url, target):
            hop_options = hop_options.overridden({"cert": None})
        request = next_request(request, response.status_code, target, options)
        now = yield CLOCK

    if response.rejected and not options.refresh and _was_led_by_cache(history):
        # Stored redirects led to the bad page, and the server may no longer send them.
        return (yield from browse(first, options.overridden({"refresh": True}), visitor, now))
    return response


def _is_stored_loop(response: Response, history: list[Response]) -> bool:
    return response.cache_status == "hit" and any(hop.key == response.key for hop in history)


def _was_led_by_cache(history: list[Response]) -> bool:
    return any(hop.from_cache for hop in history) and history[0].cache_status != "bypass"


def with_cookies(
    request: Request, options: Options, jar: Jar | None, history: list[Response], now: float
) -> Request:
    """The request with the jar's cookies beside those that its caller supplied."""
    if jar is None or not (from_jar := jar.for_url(request.url, now)):
        return request
    others = [pair for pair in request.headers if pair[0].lower() != "cookie"]
    given = "; ".join(value for name, value in request.headers if name.lower() == "cookie")
    # The caller's cookie wins, until a redirect of this very call sets it anew.
    renewed = {
        line.partition("=")[0].strip()
        for hop in history
        for line in hop.headers.get_list("set-cookie")
    }
    supplied = [pair for pair in split_cookies(given) if pair[0] not in renewed]
    names = {name for name, _ in supplied}
    pairs = supplied + [pair for pair in from_jar if pair[0] not in names]
    sent = request.with_headers([*others, ("Cookie", "; ".join(map("=".join, pairs)))])
    if options.render:
        sent.http_only = jar.http_only()
    return sent
