"""requests' settings from the environment, with the proxies looked up only if they are used.

That reads every variable twice, and takes longer than all the rest of a hit.
"""

from __future__ import annotations

import os
from collections import UserDict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import requests
from requests.sessions import merge_setting


def settings_for(
    merge: Callable[..., dict[str, Any]],
    session: requests.Session,
    url: str,
    proxies: Any,
    stream: Any,
    verify: Any,
    cert: Any,
) -> dict[str, Any]:
    """What `merge`, which is `Session.merge_environment_settings`, would give."""
    if session.trust_env and (verify is True or verify is None):
        verify = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or verify
    return {
        "proxies": _LazyProxies(lambda: merge(session, url, proxies, None, None, None)["proxies"]),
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
