"""The signs by which the cookie rules recognise a session's cookie, and signing in or out."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fetchonce.core.secrets import is_password, may_be_secret

if TYPE_CHECKING:
    from fetchonce.core.keys import Query
    from fetchonce.core.urls import Url

_SESSION_NAME = r"(?i)sess|sid\b|token|auth|[cx]srf|jwt|login|remember|ticket"
_SIGN_IN_PATH = (
    r"(?i)/(log[-_]?[io]n|sign[-_]?[io]n|magic([-_]?link)?|sso|o?auth\d?|authenticate|callback"
    r"|sessions?|verify|impersonate)(?=$|[/.])"
)
_SIGN_OUT_PATH = r"(?i)/(log|sign)[-_]?(out|off)($|[/.])"
_ACCOUNT_PARAMETER = r"(?i)user.*|login|e?mail|account|name|as|code|ticket|otp"


def signs_in(query: Query) -> bool:
    """Whether what looks like a read would log a session in or out, and so is a write."""
    url = query.request.url
    if query.request.method not in ("GET", "HEAD"):
        return _is_sign_in_path(url)
    if query.mix and re.search(_SIGN_OUT_PATH, url.path):
        return True
    if query.cookies is None or not url.query:
        return False
    names = [name for name, _ in url.parameters()]
    if not any(is_personal(*pair) for pair in query.cookies.marked.values()):
        return False
    return any(map(is_password, names)) or (_is_sign_in_path(url) and _names_account(url))


def submits_login(query: Query) -> bool:
    """Whether a write is the sending of a login form."""
    body = query.request.body or b""
    fields = re.findall(r'([\w-]{2,40})"?\s*[=:]', body[:4096].decode("latin-1"))
    # A form that changes a password has more than one.
    return _is_sign_in_path(query.request.url) or sum(map(is_password, fields)) == 1


def may_complete_sign_in(url: Url) -> bool:
    """Whether a GET of this URL is more than the showing of a login form."""
    return _is_sign_in_path(url) and (
        _names_account(url) or not re.search(_SIGN_IN_PATH + "/?$", url.path)
    )


@lru_cache(maxsize=1024)
def is_opaque(value: str) -> bool:
    """Whether a value is a long random-looking token, not words such as `currency=EUR&lang=de`."""
    runs = re.findall(r"[A-Za-z0-9]{8,}", re.sub(r"%[0-9A-Fa-f]{2}", "%", value))
    is_wordless = len(value) >= 16 and not re.search(r"[{}&|,:]|%7[BCbc]|%2[26Cc]|%3[Aa]", value)
    return any(
        len(run) >= (8 if is_wordless else 16)
        and not re.fullmatch(r"([A-Z]?[a-z]{2,})++[0-9]{0,4}|[A-Z]+", run)
        for run in runs
    ) or (is_wordless and len(re.findall(r"[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]", value)) >= 5)


def is_session_like(name: str, value: str) -> bool:
    return is_opaque(value) or re.search(_SESSION_NAME, name) is not None


def is_personal(name: str, value: str) -> bool:
    """Whether a cookie could tell one visitor from another, as even `id=7` can."""
    return is_session_like(name, value) or len(value) >= 8 or any(map(str.isdigit, value))


def _is_sign_in_path(url: Url) -> bool:
    return re.search(_SIGN_IN_PATH, url.path) is not None


def _names_account(url: Url) -> bool:
    return any(
        may_be_secret(name) or re.fullmatch(_ACCOUNT_PARAMETER, name)
        for name, _ in url.parameters()
    )
