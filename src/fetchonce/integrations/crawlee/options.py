"""The options of a client and of a single request, which carries its own in its user data."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from crawlee import Request

from fetchonce.client.settings import Settings
from fetchonce.core.errors import UsageError
from fetchonce.core.http_rules import HttpRules
from fetchonce.core.options import CACHE_OPTION_NAMES, Options
from fetchonce.core.wording import unknown_option
from fetchonce.integrations.crawlee.store import NamedStores, check_store_name

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway

USER_DATA_KEY = "$$Cacheable$$"

_DEFAULT_RULES: dict[str, Any] = {"cache_control": "max-stale=3600"}
_RULE_NAMES = frozenset(name for name in vars(HttpRules()) if not name.startswith("_"))
_NAMES = CACHE_OPTION_NAMES | _RULE_NAMES | {"store_name"}
_RULES_TAG, _PATTERN_TAG, _BYTES_TAG = "$rules", "$pattern", "$bytes"


class Choice(NamedTuple):
    """The options that apply to one request."""

    options: Options
    gateway: Gateway
    cache_control: str | None
    """The `cache_control` option beside a `ttl` that would not look at it."""


class Choices:
    """A client's options, with each request's own put over them one by one."""

    def __init__(self, given: Mapping[str, object], fixed: Mapping[str, object]) -> None:
        """`fixed` are the options that follow from the settings of the HTTP client."""
        check_options(given)
        self._given = given
        self._fixed = fixed
        self.stores = NamedStores()
        self._settings = Settings({}, {"ttl": HttpRules(**_DEFAULT_RULES), "retries": 0})
        self._for_json = lru_cache(maxsize=256)(self._choose)
        self._usual = self._choose("{}")

    def for_request(self, request: Request | None) -> Choice:
        own = None if request is None else request.user_data.get(USER_DATA_KEY)
        return self._for_json(json.dumps(own)) if own else self._usual

    def _choose(self, own_json: str) -> Choice:
        own = _from_json(own_json)
        check_options(own)
        merged: dict[str, Any] = {**self._given}
        if not _RULE_NAMES.isdisjoint(own) and not isinstance(merged.get("ttl"), HttpRules | None):
            merged["ttl"] = "http"  # The request's rules beat its client's duration.
        merged |= {name: value for name, value in own.items() if not _is_unset(name, value)}
        rules, ttl = _take_rules(merged), merged.get("ttl")
        cache_control = None
        if ttl is None and rules:
            merged["ttl"] = HttpRules(**_DEFAULT_RULES | rules)
        elif isinstance(ttl, HttpRules) or ttl == "http":
            merged["ttl"] = HttpRules(**({} if ttl == "http" else _fields(ttl)) | rules)
        else:
            cache_control = rules.get("cache_control")
        name = merged.pop("store_name", None)
        if name is not None and merged.get("cache") is None:
            merged["cache"] = self.stores.named(name)
        return Choice(*self._settings.for_call({**merged, **self._fixed}), cache_control)

    def close(self) -> None:
        self._settings.close()


def make_cacheable(request: Request, **options: object) -> Request:
    """Put options over the client's for this request, one by one, and return the request.

    They ride in its user data, so they survive the queue, and cannot be functions or stores.
    """
    if not isinstance(request, Request):
        raise UsageError("make_cacheable takes a Crawlee Request, such as Request.from_url(url)")
    earlier = _from_json(json.dumps(request.user_data.get(USER_DATA_KEY) or {}))
    carried = {name: _as_json(name, value) for name, value in (earlier | options).items()}
    check_options(_from_json(json.dumps(carried)))
    request.user_data[USER_DATA_KEY] = carried
    return request


def check_options(given: Mapping[str, object]) -> None:
    for name in given.keys() - _NAMES:
        raise unknown_option(name, sorted(_NAMES))
    rest = dict(given)
    HttpRules(**_take_rules(rest))
    if (store_name := rest.pop("store_name", None)) is not None:
        check_store_name(store_name)
    Options().overridden(rest)


def _is_unset(name: str, value: object) -> bool:
    return value is None and name in ("cache", "ttl", "offline")


def _take_rules(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in _RULE_NAMES & options.keys()}


def _fields(rules: object) -> dict[str, Any]:
    return {name: getattr(rules, name) for name in _RULE_NAMES}


def _as_json(name: str, value: object) -> Any:
    match value:
        case float() if math.isinf(value) and value > 0:
            return "forever"
        case None | str() | int() | float():
            return value
        case timedelta():
            return value.total_seconds()
        case os.PathLike():
            return os.fspath(value)
        case bytes():
            return {_BYTES_TAG: value.decode("latin-1")}
        case re.Pattern():
            return {_PATTERN_TAG: [_as_json(name, value.pattern), value.flags]}
        case HttpRules():
            return {_RULES_TAG: _as_json(name, _fields(value))}
        case Mapping():
            return {str(key): _as_json(name, item) for key, item in value.items()}
        case Iterable():
            return [_as_json(name, item) for item in value]
    raise UsageError(
        f"{name} cannot be a {type(value).__name__} for one request, since Crawlee's queue "
        "keeps requests as JSON; give it to CacheableCrawlee"
    )


def _from_json(text: str) -> dict[str, Any]:
    options = json.loads(text, object_hook=_untagged)
    if not isinstance(options, dict):
        raise UsageError(f"the user data {USER_DATA_KEY} must hold options; use make_cacheable")
    return options


def _untagged(value: dict[str, Any]) -> object:
    if _RULES_TAG in value:
        return HttpRules(**value[_RULES_TAG])
    if _PATTERN_TAG in value:
        return re.compile(*value[_PATTERN_TAG])
    return value[_BYTES_TAG].encode("latin-1") if _BYTES_TAG in value else value
