"""The parts of a session that take longer than a hit, made to skip what is not used."""

from __future__ import annotations

import os
from collections import UserDict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import requests
from requests.cookies import RequestsCookieJar, merge_cookies
from requests.hooks import default_hooks
from requests.sessions import merge_setting
from requests.structures import CaseInsensitiveDict
from requests.utils import get_netrc_auth

_NO_HOOKS = default_hooks()


def prepared(
    prepare: Callable[..., requests.PreparedRequest], session: requests.Session, request: Any
) -> requests.PreparedRequest:
    """What `prepare`, the session's `prepare_request`, would give.

    For a request with no body or parameters, it spends most of its time on finding that out.
    """
    if (
        any((request.data, request.files, request.params, request.cookies, request.auth))
        or any((session.params, session.auth, session.hooks != _NO_HOOKS, not session.headers))
        or (request.json, request.hooks, type(request.headers)) != (None, _NO_HOOKS, dict)
        or (session.trust_env and get_netrc_auth(request.url))
    ):
        return prepare(request)
    headers = CaseInsensitiveDict(session.headers)
    headers.update(request.headers)
    own = requests.PreparedRequest()
    own.prepare_method(request.method)
    own.prepare_url(request.url, "")
    own.prepare_headers({name: value for name, value in headers.items() if value is not None})
    own._cookies = merge_cookies(RequestsCookieJar(), session.cookies)
    if any(own._cookies):
        own.prepare_cookies(own._cookies)
    own.prepare_content_length(None)
    if "@" in (own.url or ""):
        own.prepare_auth(None)
    return own


def settings_for(
    merge: Callable[..., dict[str, Any]],
    session: requests.Session,
    url: str,
    proxies: Any,
    stream: Any,
    verify: Any,
    cert: Any,
) -> dict[str, Any]:
    """What `merge`, the session's `merge_environment_settings`, would give.

    Proxies are looked up only if they are used, since that reads every environment variable twice.
    """
    if session.trust_env and (verify is True or verify is None):
        verify = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or verify
    return {
        "proxies": _LazyProxies(lambda: merge(url, proxies, None, None, None)["proxies"]),
        "stream": merge_setting(stream, session.stream),
        "verify": merge_setting(verify, session.verify),
        "cert": merge_setting(cert, session.cert),
    }


class _LazyProxies(UserDict[str, str]):
    def __init__(self, look_up: Callable[[], Mapping[str, str] | None]) -> None:
        self._look_up = look_up

    @cached_property
    def data(self) -> dict[str, str]:  # type: ignore[override]
        return dict(self._look_up() or {})

    def copy(self) -> Any:
        return dict(self.data)

    __copy__ = copy

    def __or__(self, other: Any) -> Any:
        return self.data | other

    def __ror__(self, other: Any) -> Any:
        return other | self.data

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)
