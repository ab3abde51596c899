"""The parts of a session that take longer than a hit, made to skip what is not used."""

from __future__ import annotations

import os
from collections import UserDict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any
from urllib.request import getproxies, getproxies_environment

import requests
from requests.cookies import RequestsCookieJar, merge_cookies
from requests.hooks import default_hooks
from requests.sessions import merge_hooks, merge_setting
from requests.structures import CaseInsensitiveDict
from requests.utils import get_netrc_auth

_NO_HOOKS = default_hooks()


def prepared(
    prepare: Callable[..., requests.PreparedRequest], session: requests.Session, request: Any
) -> requests.PreparedRequest:
    """What `prepare`, the session's `prepare_request`, would give.

    For a request with no body, it spends most of its time on finding out what else is absent.
    """
    if (
        any((request.data, request.files, request.cookies, request.json is not None))
        or type(request.headers) is not dict
        or not (session.headers and _is_stock(prepare))
    ):
        return prepare(request)
    auth = request.auth
    if session.trust_env and not auth and not session.auth:
        auth = get_netrc_auth(request.url)
    has_params = request.params or session.params
    headers = CaseInsensitiveDict(session.headers)
    headers.update(request.headers)
    own = requests.PreparedRequest()
    own.prepare_method(request.method)
    own.prepare_url(
        request.url, merge_setting(request.params, session.params) if has_params else ""
    )
    own.prepare_headers({name: value for name, value in headers.items() if value is not None})
    own._cookies = merge_cookies(RequestsCookieJar(), session.cookies)
    if any(own._cookies):
        own.prepare_cookies(own._cookies)
    own.prepare_content_length(None)
    if (auth := merge_setting(auth, session.auth)) is not None or "@" in (own.url or ""):
        own.prepare_auth(auth, request.url)
    if request.hooks != _NO_HOOKS or session.hooks != _NO_HOOKS:
        own.prepare_hooks(merge_hooks(request.hooks, session.hooks))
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

    Proxies are looked up only if they are used and may be set, since that reads every environment
    variable four times.
    """
    if not _is_stock(merge):
        return merge(url, proxies, stream, verify, cert)

    def look_up() -> Any:
        if proxies or session.proxies or _may_have_proxies():
            return merge(url, proxies, None, None, None)["proxies"]
        return None

    if session.trust_env and (verify is True or verify is None):
        verify = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or verify
    return {
        "proxies": _LazyProxies(look_up),
        "stream": merge_setting(stream, session.stream),
        "verify": merge_setting(verify, session.verify),
        "cert": merge_setting(cert, session.cert),
    }


def _is_stock(method: object) -> bool:
    """Whether it is that of requests, and not of a mixin or a patch, which must not be skipped."""
    return getattr(method, "__globals__", None) is vars(requests.sessions)


def _may_have_proxies() -> bool:
    """On macOS and Windows, the system has settings of its own."""
    return getproxies is not getproxies_environment or "_proxy" in " ".join(os.environ).lower()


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
