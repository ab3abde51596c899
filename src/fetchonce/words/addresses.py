"""Addresses as people type them, and the parts of a URL that tell sites apart."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from fetchonce.core.errors import InvalidURL
from fetchonce.core.urls import Url

MAX_ADDRESS_LENGTH = 2048
PAGE_EXTENSIONS = ("html", "htm", "php", "php3", "phtml", "shtml", "jsp", "aspx", "cfm", "xhtml")
PAGE_PARAMETERS = frozenset({"id", "content", "page", "page_id", "objectpath"})
"""Those by which content management systems name a page."""
INDEX_FILE = re.compile(rf"(?i)/index\.(?:{'|'.join(PAGE_EXTENSIONS)})$")

# Also with a letter lost or doubled, the wrong punctuation, or written twice.
_SCHEMES = re.compile(r"(?i)(?:(?:h{1,2}t{1,3}p{1,2}|t{1,2}p|htt)(s?)(?:\s*[:;.]?\s*[/\\]+|:)\s*)+")
_OTHER_SCHEME = re.compile(r"(?i)[a-z][a-z+-]*:(?!\d)")
_MISTYPED_WWW = re.compile(r"(?:w{2,4}\.)+(?=[^.]+\.)")
_HOST = re.compile(r"\[[\da-f:.]+\]|localhost|(?:[\w-]+\.)+[\w-]+\.?")


def parse_address(typed: str) -> tuple[Url, bool]:
    """The URL, and whether its scheme had to be mended. Raises `ValueError` with the cause."""
    text = "".join(char for char in typed if unicodedata.category(char) != "Cf").strip()
    if not text:
        raise ValueError("there is no website")
    if len(text) > MAX_ADDRESS_LENGTH:
        raise ValueError(f"the address is longer than {MAX_ADDRESS_LENGTH:,} characters")
    if schemes := _SCHEMES.match(text):
        scheme, rest = f"http{schemes[1].lower()}://", text[schemes.end() :]
    elif _OTHER_SCHEME.match(text):
        raise ValueError("only http and https addresses are crawled")
    else:
        scheme, rest = "http://", text.removeprefix("//")
    try:
        url = Url(scheme + rest)
    except InvalidURL:
        raise ValueError("it is not a web address") from None
    if url.userinfo:
        raise ValueError("it is an e-mail address, or has a user name in it")
    # A bare number would be taken for an IP address.
    is_number = re.fullmatch(r"\d*([.,]\d*){0,2}", rest) is not None
    is_plausible = _HOST.fullmatch(url.hostname) or (schemes and url.hostname.isalnum())
    if is_number or not is_plausible or re.search(r"\s(https?:|www\.)|[\t\r\n]", rest):
        raise ValueError("it is not a web address")
    return url, bool(schemes and schemes[0].lower() != scheme)


@lru_cache(maxsize=1024)
def site_host(host: str) -> str:
    """A host and port, in the form that all of a site's spellings share."""
    prefix = _MISTYPED_WWW.match(host)
    bare = host[prefix.end() :] if prefix else host.removeprefix("www.")
    return bare.replace(".:", ":").removesuffix(".")


def spellings(url: Url) -> list[str]:
    """The URL, and then what to try if its host's name is not found."""
    if url.hostname.endswith("]") or url.hostname.replace(".", "").isdecimal():
        return [url.href]
    bare = site_host(url.host)
    hosts = dict.fromkeys([url.host, f"www.{bare}", bare])
    return [url.href.replace(url.host, host, 1) for host in hosts]


def place_of(url: Url) -> str:
    """Where on its host a URL points: its path, and the parameters that name a page."""
    path = INDEX_FILE.sub("", url.path).rstrip("/")
    names = sorted(pair for name, pair in url.parameters() if name.lower() in PAGE_PARAMETERS)
    return f"{path}?{'&'.join(names)}" if names else path


def folder_of(place: str) -> str:
    """The place, less the name of a page at its end."""
    folder, _, name = place.rpartition("/")
    is_page = "?" not in place and name.lower().partition(".")[2] in PAGE_EXTENSIONS
    return folder if is_page and folder else place


def is_within(url: Url, place: str) -> bool:
    path, _, names = place.partition("?")
    if names:
        return place_of(url) == place
    stem = re.sub(rf"(?i)\.(?:{'|'.join(PAGE_EXTENSIONS)})$", "", path)
    return url.path == path or f"{url.path}/".startswith(f"{stem}/")
