"""From what a caller wrote to checked options and a store: call, then client, then environment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, TypeGuard

from fetchonce.client.gateway import Gateway
from fetchonce.core.options import Options, parse_option
from fetchonce.store.registry import default_folder, is_url, open_store

if TYPE_CHECKING:
    from fetchonce.core.store import Store

_VARIABLES = {"FETCHONCE_CACHE": "cache", "FETCHONCE_TTL": "ttl", "FETCHONCE_OFFLINE": "offline"}
_MAX_OPEN_STORES = 8
# Each reads a file or writes to the store, which may have changed since the last call.
_NEVER_REMEMBERED = frozenset({"max_size", "cert", "adblock"})


class Settings:
    """A client's options, with the stores that it uses. The environment is read once."""

    def __init__(
        self, given: Mapping[str, object], defaults: Mapping[str, object] | None = None
    ) -> None:
        """`defaults` stand below the environment, for a way of asking that has its own."""
        self._gateways: dict[object, Gateway] = {}
        self.options = _from_environment(Options().overridden(defaults or {})).overridden(given)
        self._usual = self._bind(self.options)

    def for_call(self, given: Mapping[str, object] | None = None) -> tuple[Options, Gateway]:
        """The options of one call, in which `cache` is the store itself, and the way to it."""
        return self._bind(self.options.overridden(given)) if given else self._usual

    def _bind(self, options: Options) -> tuple[Options, Gateway]:
        gateway = self._gateway(options.cache)
        options.cache = gateway.store
        if (
            options.max_size is not None
            and options.max_size != gateway.max_size
            and not options.offline
        ):
            gateway.max_size = options.max_size
            gateway.call(("set_max_size", options.max_size))
        return options, gateway

    def _gateway(self, cache: str | Store | None) -> Gateway:
        if cache is None:
            cache = _user_folder(os.environ.get("XDG_CACHE_HOME"), os.environ.get("HOME"))
        elif _is_relative(cache):
            cache = os.path.abspath(os.path.expanduser(cache))
        gateway = self._gateways.get(cache)
        if gateway is None:
            store = open_store(cache) if isinstance(cache, str) else cache
            gateway = self._gateways.get(store) or Gateway(store)
            recent = list(self._gateways.items())[-2 * _MAX_OPEN_STORES :]
            self._gateways = dict([*recent, (cache, gateway), (store, gateway)])
        return gateway

    def close(self) -> None:
        for gateway in {self._usual[1], *self._gateways.values()}:
            gateway.close()


class AmbientSettings(Settings):
    """The settings of the module-level functions, which read the environment on every call."""

    def __init__(self) -> None:
        self._gateways = {}
        self._environment: Mapping[str, object] = {}
        self._remembered = lru_cache(_MAX_OPEN_STORES, typed=True)(self._settle)

    def for_call(self, given: Mapping[str, object] | None = None) -> tuple[Options, Gateway]:
        # Asking `os.environ` for unset names costs a third of a hit, so watch its dict instead.
        environment = getattr(os.environ, "_data", os.environ)
        if environment != self._environment:
            self._remembered.cache_clear()
            self._environment = dict(environment)
        given = given or {}
        try:
            if _NEVER_REMEMBERED.isdisjoint(given):
                bound, working_folder = self._remembered(**given)
                if working_folder is None or working_folder == os.getcwd():
                    return bound
                self._remembered.cache_clear()
        except (TypeError, OSError):  # A value such as a list, or a deleted working folder.
            pass
        return self._bind(_from_environment(Options()).overridden(given))

    def _settle(self, /, **given: object) -> tuple[tuple[Options, Gateway], str | None]:
        """What `for_call` gives, and the working folder if that has a say in it."""
        options = _from_environment(Options()).overridden(given)
        working_folder = os.getcwd() if _is_relative(options.cache) else None
        return self._bind(options), working_folder


def _is_relative(cache: str | Store | None) -> TypeGuard[str]:
    return isinstance(cache, str) and not cache.startswith("/") and not is_url(cache)


def _from_environment(options: Options) -> Options:
    found = {
        name: parse_option(name, value, variable)
        for variable, name in _VARIABLES.items()
        if (value := os.environ.get(variable))
    }
    return options.overridden(found, parsed=True)


@lru_cache(maxsize=1)
def _user_folder(*variables_that_move_it: str | None) -> str:
    return default_folder()
