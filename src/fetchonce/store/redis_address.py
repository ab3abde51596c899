"""A `redis://` or `rediss://` URL, checked. No message repeats it, since it may hold a password."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from fetchonce.core.errors import UsageError
from fetchonce.core.units import HOUR
from fetchonce.extras import needs_extra

with needs_extra("redis"):
    from redis.connection import Connection, SSLConnection, parse_url

_TIMEOUTS = {"socket_timeout": 3.0, "socket_connect_timeout": 1.5}
_PARAMETERS = ("db", "username", "password", *_TIMEOUTS)
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_PARAMETERS = (*_TLS_FILES, "ssl_password", "ssl_cert_reqs", "ssl_check_hostname")
_FORM = "give redis://[:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS"


class RedisAddress:
    def __init__(self, url: str) -> None:
        scheme, separator, rest = url.strip().partition("://")
        scheme = scheme.lower()
        if not separator or scheme not in ("redis", "rediss"):
            raise UsageError(f"that is not a Redis URL: {_FORM}")
        if "#" in rest or re.search(r"[/?].*@", rest):
            raise UsageError("in a Redis URL, write a password's / ? # and @ as %2F %3F %23 %40")
        try:
            parts = urlsplit(f"{scheme}://{rest}")
            given: dict[str, Any] = dict(parse_url(parts.geturl()))  # type: ignore[no-untyped-call,unused-ignore]
        except ValueError:
            raise UsageError(f"the Redis URL is not valid: {_FORM}") from None
        if not parts.hostname or not re.fullmatch(r"/?[0-9]*/?", parts.path):
            raise UsageError(f"the Redis URL needs a host, and a number as its database: {_FORM}")
        known = _PARAMETERS + (_TLS_PARAMETERS if scheme == "rediss" else ())
        if any(name not in known for name, _ in parse_qsl(parts.query)):
            raise UsageError(f"a {scheme}:// URL takes only the parameters {', '.join(known)}")
        for name in _TIMEOUTS:
            if not 0 < given.get(name, 1) <= HOUR:
                raise UsageError(f"{name} in a Redis URL takes seconds, over 0 and up to an hour")
        for name in _TLS_FILES:
            if name in given and not os.path.isfile(given[name]):
                raise UsageError(f"{name} in the Redis URL: there is no file {given[name]}")
        if given.get("ssl_cert_reqs", "none") not in ("none", "optional", "required"):
            raise UsageError("ssl_cert_reqs in a Redis URL takes none, optional or required")

        self.connection_class = given.pop("connection_class", Connection)
        self.arguments: dict[str, Any] = {"port": 6379, "db": 0, "protocol": 2, **_TIMEOUTS}
        """For `connection_class`."""
        if self.connection_class is SSLConnection:
            # Before redis-py 6, any host's certificate would do.
            self.arguments["ssl_check_hostname"] = given.get("ssl_cert_reqs") != "none"
        if password := os.environ.get("FETCHONCE_REDIS_PASSWORD"):
            self.arguments["password"] = password
        self.arguments |= given
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self.shown = f"{scheme}://{host}:{self.arguments['port']}/{self.arguments['db']}"
