"""`CachedSession` and `CachingAdapter`."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import requests
from requests.adapters import BaseAdapter, HTTPAdapter

from fetchonce.integrations.bridge.callers import retire
from fetchonce.integrations.bridge.terms import Bridge, take_options, take_own
from fetchonce.integrations.requests.hop import RequestsHop, send_arguments
from fetchonce.integrations.requests.shortcuts import prepared, settings_for

_call_options: ContextVar[Mapping[str, object] | None] = ContextVar("options", default=None)
"""requests has no way to hand them from a call to its adapter, through redirects and auth."""


class CachingAdapter(HTTPAdapter):
    """An `HTTPAdapter` behind the cache, for `Session.mount`. It takes the options too."""

    __attrs__ = [*HTTPAdapter.__attrs__, "_bridge"]  # noqa: RUF012

    def __init__(self, *arguments: Any, **options: Any) -> None:
        own = take_own(options, HTTPAdapter)
        self._bridge = Bridge(options)
        super().__init__(*arguments, **own)

    def send(
        self, request: requests.PreparedRequest, *rest: Any, **named: Any
    ) -> requests.Response:
        given = _options_of_send(named)
        hop = RequestsHop(self._bridge, self, super().send, request, send_arguments(rest, named))
        return hop.respond(given=given)

    def close(self) -> None:
        self._bridge.close()
        super().close()


class CachedSession(requests.Session):
    """A `requests.Session` behind the cache. It takes the options, and so does each call."""

    __attrs__ = [*requests.Session.__attrs__, "_bridge"]  # noqa: RUF012
    _own_jar: object = None

    def __init__(self, **options: Any) -> None:
        self._bridge = Bridge(options)
        super().__init__()
        self._own_jar = self.cookies

    def request(self, *arguments: Any, **named: Any) -> requests.Response:
        token = _call_options.set(take_options(named))
        try:
            return super().request(*arguments, **named)
        finally:
            _call_options.reset(token)

    def get_adapter(self, url: str) -> BaseAdapter:
        """The mounted adapter, behind the cache: mounting one for its retries loses nothing."""
        adapter = super().get_adapter(url)
        if isinstance(adapter, CachingAdapter):
            return adapter
        return _BehindCache(self, adapter)  # type: ignore[return-value]

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        return prepared(super().prepare_request, self, request)

    def merge_environment_settings(self, *arguments: Any, **named: Any) -> dict[str, Any]:
        return settings_for(super().merge_environment_settings, self, *arguments, **named)

    def close(self) -> None:
        self._bridge.close()
        retire(self._own_jar)
        super().close()


def _options_of_send(named: dict[str, Any]) -> Mapping[str, object]:
    """Those of the call that led here, and those that `Session.send` was given and handed on."""
    return {**(_call_options.get() or {}), **take_options(named)}


class _BehindCache:
    """An adapter as a `CachedSession` sends through it. All else is the adapter's own."""

    def __init__(self, session: CachedSession, adapter: BaseAdapter) -> None:
        vars(self).update(_session=session, _adapter=adapter)

    def send(self, request: requests.PreparedRequest, **named: Any) -> requests.Response:
        session, adapter, given = self._session, self._adapter, _options_of_send(named)
        hop = RequestsHop(session._bridge, adapter, adapter.send, request, named)
        response = hop.respond(session, given)
        response.connection = self  # type: ignore[assignment]  # Auth hooks send again through it.
        return response

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._adapter)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._adapter, name, value)
