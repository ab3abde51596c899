"""A cached client's options, and the terms on which each of its requests is made."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from fetchonce.client.settings import Settings
from fetchonce.core.errors import UsageError
from fetchonce.core.options import CACHE_OPTION_NAMES, OPTION_NAMES, parse_option

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.options import Options
    from fetchonce.integrations.bridge.tls import Tls

OPTIONS = CACHE_OPTION_NAMES | {"render"}
_MAX_TERMS = 64
_ANY_SIZE = 1 << 62


class Terms(NamedTuple):
    options: Options
    gateway: Gateway
    max_body: int
    """A larger body passes through uncached."""


class Bridge:
    """The cache, as one client, adapter or transport of another library uses it."""

    def __init__(self, options: Mapping[str, object], *, incidental: bool = False) -> None:
        """`incidental` marks traffic that the user may not have written."""
        self._given = _checked(options)
        self._settings = Settings(options, {"retries": 0})
        self._incidental = incidental
        self._terms: dict[object, Terms] = {}
        self.is_missing = False
        """Misses come in runs, in which a try for a quick hit would only look each up twice."""

    def terms(self, given: Mapping[str, object] | None, tls: Tls, timeout: float | None) -> Terms:
        """For a request with these options of its own, which its library sends in this way."""
        if given:
            return self._new_terms(_checked(given), tls, timeout)
        terms = self._terms.get((tls, timeout))
        if terms is None:
            if len(self._terms) >= _MAX_TERMS:
                self._terms = {}
            terms = self._terms[tls, timeout] = self._new_terms({}, tls, timeout)
        return terms

    def _new_terms(self, given: Mapping[str, object], tls: Tls, timeout: float | None) -> Terms:
        sending: dict[str, object] = {"verify": tls.verifies}
        if timeout and timeout > 0:
            sending["timeout"] = timeout  # It bounds the wait for another caller's fetch.
        options, gateway = self._settings.for_call({**given, **sending})
        options = options.overridden({})
        options.incidental, options.cert = self._incidental, tls.certificate
        max_body, options.max_body = options.max_body, _ANY_SIZE  # A large hit is no error here.
        return Terms(options, gateway, max_body)

    def close(self) -> None:
        """Wait for refreshes in the background, and save what is pending. It stays usable."""
        self._settings.close()

    def __reduce__(self) -> tuple[object, ...]:
        return Bridge, (self._given,)  # Sessions are copied, and sent to worker processes.


def take_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the options from a call's keyword arguments, and give them."""
    if OPTIONS.isdisjoint(arguments):
        return {}
    return {name: arguments.pop(name) for name in OPTIONS.intersection(arguments)}


def take_own(arguments: dict[str, Any], constructor: Callable[..., object]) -> dict[str, Any]:
    """Remove what the library's constructor takes from keyword arguments, and give that."""
    if OPTIONS.issuperset(arguments):
        return {}
    names = inspect.signature(constructor).parameters
    return {name: arguments.pop(name) for name in arguments.keys() - OPTIONS if name in names}


def _checked(options: Mapping[str, object]) -> dict[str, object]:
    for name in options.keys() - OPTIONS:
        if name in OPTION_NAMES:
            raise UsageError(f"{name} is not an option here: set it in the library that sends")
        parse_option(name, options[name])  # It fails, and suggests a name.
    return dict(options)
