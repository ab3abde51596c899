"""Which replies are pages for the browser, and the replies that come of rendering them."""

from __future__ import annotations

import re

from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from fetchonce.core.decoding import too_large
from fetchonce.core.headers import Headers
from fetchonce.core.messages import REDIRECTS, Reply
from fetchonce.core.urls import Url

_PAGE_TYPES = ("text/html", "application/xhtml+xml")
_UNTYPED_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!|[a-zA-Z])")
# They describe the bytes that the server sent.
_OF_THE_SOURCE = frozenset(
    {"content-type", "content-length", "transfer-encoding", "content-md5", "content-digest"}
)


def is_page(reply: Reply) -> bool:
    """Anything else goes back to the caller as it came, downloads included."""
    headers = reply.headers
    if not reply.body or reply.status == 206 or is_redirect(reply):
        return False
    if _is_attachment(headers):
        return False
    policy = (headers.get("content-security-policy") or "").lower()
    if re.search(r"(^|[;,])\s*sandbox(?![^;,]*allow-scripts)", policy):
        return False  # No script can run in it.
    kind = _media_type(headers)
    return kind in _PAGE_TYPES if kind else _UNTYPED_PAGE.match(reply.body) is not None


def is_redirect(reply: Reply) -> bool:
    return reply.status in REDIRECTS and "location" in reply.headers


def leaves_page_open(reply: Reply) -> bool:
    """Whether a browser that is sent here stays where it is, as it does for a download."""
    is_shown = re.match(r"$|text/(?!csv)|image/|.*[/+](xml|json)$", _media_type(reply.headers))
    is_download = _is_attachment(reply.headers) or not is_shown
    return reply.status in (204, 205) or (reply.status == 200 and is_download)


def _is_attachment(headers: Headers) -> bool:
    return (headers.get("content-disposition") or "").lower().startswith("attachment")


def _media_type(headers: Headers) -> str:
    return [*headers.get_list("content-type"), ""][0].partition(";")[0].strip().lower()


def for_browser(page: Reply) -> Reply:
    """A page that names no encoding is UTF-8 if it can be, as in `Response.text`."""
    body, content_type = page.body or b"", page.headers.get("content-type") or "text/html"
    is_declared = (
        http_content_type_encoding(content_type)
        or read_bom(body)[0]
        or html_body_declared_encoding(body)
    )
    if not is_declared and body.decode(errors="replace").encode() == body:
        content_type = f"{_media_type(page.headers) or 'text/html'}; charset=utf-8"
    return Reply(200, page.headers.replacing([("Content-Type", content_type)]), body)


def rendered(page: Reply, html: str, max_body: float) -> Reply:
    body = html.encode(errors="replace")
    if len(body) > max_body:
        raise too_large(max_body)
    described = [("Content-Type", "text/html; charset=utf-8"), ("Content-Length", str(len(body)))]
    return Reply(
        page.status, page.headers.without(_OF_THE_SOURCE).plus(described), body, page.reason
    )


def with_fragment(url: Url) -> str:
    return f"{url.href}#{url.fragment}" if url.fragment else url.href


def moved(page: Reply, target: Url) -> Reply:
    """A page that sends the browser on counts as a redirect, and so each hop is cached."""
    headers = page.headers.without(_OF_THE_SOURCE | {"refresh"})
    return Reply(302, headers.replacing([("Location", with_fragment(target))]), b"", "Found")
