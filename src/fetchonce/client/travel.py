"""The options as a cluster's workers get them: JSON that holds no secret and names no file."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from fetchonce.core.errors import UsageError

if TYPE_CHECKING:
    from fetchonce.client.work import Json

_OF_THIS_MACHINE = {
    "browser": "set FETCHONCE_BROWSER where the workers run",
    "adblock": "workers open no file for others",
    "cert": "workers open no file for others",
    "secrets": "they would rest in Redis",
}


def options_for_workers(options: Mapping[str, Any], spell: Callable[[str], str] = str) -> Json:
    """Raises `UsageError` for one that cannot travel, which it calls `spell(name)`."""
    travelling = {}
    for name, value in options.items():
        # The first two are about this machine's cache, and workers have their own.
        if name not in ("cache", "max_size") and value is not None:
            try:
                _check(name, value)
                travelling[name] = _as_json(value)
            except ValueError as cause:
                raise UsageError(f"{spell(name)} cannot go to a cluster: {cause}") from None
    return travelling


def has_written_password(url: str) -> bool:
    """Whether a URL has a password, or a token as its user, that is not left to `${NAME}`."""
    return re.match(r"(\w+://)?[^/?#@]*[^/?#@}:]:?@", url) is not None


def _check(name: str, value: object) -> None:
    if name in _OF_THIS_MACHINE:
        raise ValueError(_OF_THIS_MACHINE[name])
    if name == "verify" and not isinstance(value, bool):
        raise ValueError("set SSL_CERT_FILE where the workers run")
    if name == "proxy" and has_written_password(str(value)):
        raise ValueError("write its password as ${NAME}, and start the workers with --env NAME")


def _as_json(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return {glob: _as_json(ttl) for glob, ttl in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_as_json, value))
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError("give it as text or a number")
