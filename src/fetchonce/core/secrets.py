"""Which names carry secrets, and how their values are kept out of sight."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

MASK = "***"

_PASSWORD = (
    r"pass(word|wd|phrase|code)|pwd$|(^|user|login|account|admin)(pass|pw)$|passwort|kennwort"
)
# Names that can only be credentials, so that an `identity` may stand for them.
_CREDENTIAL = (
    rf"{_PASSWORD}|^(proxy)?authorization$|^x?auth(entication|orization)?$|secret(key)?$"
    r"|(api|access|auth|app|subscription|private|license|consumer)key$|apikeyid$"
    r"|(api|access|auth|oauth|bearer|refresh|private|security|session|csrf|xsrf)token$"
    r"|^x?idtoken$|^jwt$|^xtoken$|^xgoogapikey$"
)
# These may also name a record or a page of results, so they always count in the key.
_SUSPECT = r"key$|token$|signature$|^sig$|^hmac$|credentials?$|sess(ion)?(id)?$|^sid$|^appid$"
# But these name a place in a list of results.
_POSITION = (
    r"(page|paging|pagination|next|prev|previous|continuation|cursor|resumption|scroll|skip"
    r"|start|after|before|evaluated|sort)(token|key)$"
)
_CHOICE = (
    r"(lang(uage)?|locale|currency|country|region|market|theme|colou?r|darkmode|timezone|^tz|units?"
    r"|consent|layout|^view|^sort|perpage|pagesize)"
    r"(code|pref(erence)?s?|status|mode|scheme|by|order)?$"
)
_WORDS_OR_NUMBER = r"(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,5})(?:[-_/]|$)){1,4}|[0-9]{1,3}"


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


@lru_cache(maxsize=1024)
def is_password(name: str) -> bool:
    return re.search(_PASSWORD, _letters(name)) is not None


@lru_cache(maxsize=1024)
def is_credential(name: str) -> bool:
    """Whether a header, parameter or field of this name can only be a secret."""
    return re.search(_CREDENTIAL, _letters(name)) is not None


@lru_cache(maxsize=1024)
def may_be_secret(name: str) -> bool:
    letters = _letters(name)
    is_suspect = re.search(_SUSPECT, letters) and not re.search(_POSITION, letters)
    return is_credential(name) or bool(is_suspect)


def is_choice(name: str, value: str) -> bool:
    """Whether a cookie can only hold a preference, such as `lang=en`, and so is no secret."""
    is_plain = re.fullmatch(_WORDS_OR_NUMBER, value.strip('"'))
    return bool(is_plain and re.search(_CHOICE, _letters(name)))


def mask_values(text: str, secrets: Iterable[str]) -> str:
    """`text` with each of the given secrets masked, as written or percent-encoded."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = _spellings(secret).sub(MASK, text)
    return text


@lru_cache(maxsize=64)
def _spellings(secret: str) -> re.Pattern[str]:
    return re.compile(
        "".join(
            f"(?:{re.escape(char)}|(?i:{''.join(f'%{byte:02x}' for byte in char.encode())})"
            + (r"|\+)" if char == " " else ")")
            for char in secret
        )
    )


def mask_text(text: str) -> str:
    """Something like a URL, valid or not, without its userinfo and its secret parameters."""
    text = re.sub(r"(^|//)[^/?#\s]*@", rf"\1{MASK}@", text)
    return re.sub(
        r"(?<=[?&;#])([^=&?#\s]+)=[^&#\s]*",
        lambda pair: f"{pair[1]}={MASK}" if may_be_secret(pair[1]) else pair[0],
        text,
    )
