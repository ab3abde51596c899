"""One download through the cache: ask, check, and say what came."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core import errors
from fetchonce.core.browse import Visitor, browse
from fetchonce.core.options import Options
from fetchonce.core.secrets import mask_values
from fetchonce.core.sending import MAX_SILENT_WAIT
from fetchonce.core.steps import CLOCK, Flow, Sleep
from fetchonce.pipeline.asking import RequestMaker
from fetchonce.pipeline.css import parse_html
from fetchonce.pipeline.errors import Failure
from fetchonce.pipeline.parsing import parse_config
from fetchonce.pipeline.reading import Reader, Reading
from fetchonce.pipeline.variables import filled_option, variables_of

if TYPE_CHECKING:
    from fetchonce.client.work import Json
    from fetchonce.core.messages import Request
    from fetchonce.core.response import Response
    from fetchonce.core.store import Store
    from fetchonce.pipeline.templates import Values

FAILURES = (
    Failure,
    errors.NetworkError,
    errors.NotCached,
    errors.BodyTooLarge,
    errors.TooManyRedirects,
    errors.InvalidURL,
)
"""What befalls one download. Any other error would befall them all."""

_LINK = re.compile(r'<([^<>]*+)>((?:[^",<]|"[^"]*+")*+)')
_PARAMETER = re.compile(r';\s*([^\s;=]+)\s*=\s*("[^"]*"|[^\s;]*)')


class Downloader:
    """Makes the flows of one job's downloads."""

    def __init__(self, shared: Json, store: Store, environment: Values) -> None:
        config = parse_config(shared["config"], shared["source"], on_worker=True)
        self._items = config.items
        self._maker = RequestMaker(config, variables_of(config, environment))
        self._options = [
            self._item_options(given, store, environment) for given in shared["options"]
        ]
        self._readers = [
            Reader(item, config.fields, is_rendered=bool(options.render))
            for item, options in zip(config.items, self._options, strict=True)
        ]
        self._paused_until = 0.0

    def _item_options(self, given: Json, store: Store, environment: Values) -> Options:
        proxy, secrets = filled_option("proxy", given.get("proxy"), environment)
        options = Options().overridden(given | {"proxy": proxy, "cache": store})
        options.secrets += (*self._maker.secrets, *secrets)
        return options

    def download(self, index: int, address: str, values: Values) -> Flow[Json]:
        """The flow raises one of `FAILURES` if this download fails, and so may its driver."""
        options = self._options[index].overridden({})
        judge = _Judge(self._readers[index], values, options.reject)
        options.reject = judge.rejects
        request = self._maker.request(self._items[index], address, values)
        response = yield from self._fetch(request, options)
        body, reading = judge.accept(response)
        outcome: Json = {"body": body, "reading": reading}
        if follows := self._items[index].paging.next:
            outcome["redirects"] = [hop.headers["location"] for hop in response.history]
            if follows == "link" and (link := next_link(response.headers.get_list("link"))):
                reading["next"] = link
        return outcome

    def failure(self, index: int, error: Exception) -> Json:
        return {"failure": mask_values(str(error), self._options[index].secrets)}

    def _fetch(self, request: Request, options: Options) -> Flow[Response]:
        """Nobody attends a pipeline, so it sits through the pauses that `fetch` would report."""
        retries = options.retries
        while True:
            try:
                # With a jar for each download, no file depends on the order of the requests.
                response = yield from browse(request, options, Visitor(), (yield CLOCK))
            except errors.Throttled as error:
                yield from self._pause(error)
                continue
            if not (retries and (yield from _was_told_to_wait(response))):
                return response
            retries -= 1

    def _pause(self, error: errors.Throttled) -> Flow[None]:
        if error.retry_at > self._paused_until + 1:
            self._paused_until = error.retry_at
            log.warn(f"{error}; waiting")
        yield Sleep(max(0.0, min(error.retry_at - (yield CLOCK), 1.0)))


def _was_told_to_wait(response: Response) -> Flow[bool]:
    if response.status_code not in (429, 503) or response.cache_status != "miss":
        return False
    seconds: float = yield ("held_off", response.location.host)
    return seconds > MAX_SILENT_WAIT


class _Judge:
    """Stands in as `reject`, so that a response that fails a check is not stored."""

    def __init__(
        self, reader: Reader, values: Values, own_reject: Callable[[Response], object] | None
    ) -> None:
        self._reader, self._values, self._own_reject = reader, values, own_reject
        self._accepted: tuple[bytes, bytes, Reading] | None = None

    def rejects(self, response: Response) -> bool:
        try:
            self.accept(response)
        except Failure:
            return True
        return False

    def accept(self, response: Response) -> tuple[bytes, Reading]:
        """The file's content, and what it says."""
        if not 200 <= response.status_code < 300:
            raise Failure(f"the server answered {response.status_code} {response.reason}".strip())
        if self._own_reject is not None and self._own_reject(response):
            raise Failure("reject marks it as a bad page")
        if self._accepted is None or self._accepted[0] != response.content:
            body = _self_describing(response, self._reader)
            self._accepted = response.content, body, self._reader.read(body, self._values)
        return self._accepted[1:]


def _self_describing(response: Response, reader: Reader) -> bytes:
    """The body, as UTF-8 if only its headers tell how to read it: a file has none."""
    body, content_type = response.content, (response.headers.get("content-type") or "").lower()
    if "charset=" not in content_type or "utf-8" in content_type:
        return body
    if reader.reads_json:
        with suppress(UnicodeDecodeError):
            return body.decode().encode()
        return response.text.encode()
    if reader.reads_html and parse_html(body).html != parse_html(response.text).html:
        return codecs.BOM_UTF8 + response.text.encode()
    return body


def next_link(lines: list[str]) -> str | None:
    """RFC 8288 §3."""
    for target, parameters in _LINK.findall(", ".join(lines)):
        relations = dict(_PARAMETER.findall(parameters.lower())).get("rel", "")
        if "next" in relations.strip('"').split():
            return str(target).encode("latin-1").decode(errors="replace")
    return None
