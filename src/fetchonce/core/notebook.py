"""A response as a notebook shows it. Notebooks get shared, so secrets are left out."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from w3lib.encoding import html_to_unicode

from fetchonce.core.secrets import MASK, mask_text, may_be_secret
from fetchonce.core.units import format_size

if TYPE_CHECKING:
    from fetchonce.core.response import Response

_SHOWN_BYTES = 2000


def response_html(response: Response) -> str:
    start, size = response.preview(_SHOWN_BYTES)
    content_type = response.headers.get("content-type")
    facts = [response.cache_status, f"fetched {response.fetched_at:%Y-%m-%d %H:%M:%S} UTC"]
    facts += [format_size(size), *filter(None, [content_type])]
    headers = "\n".join(
        f"{name}: {_shown(name, value)}" for name, value in response.headers.multi_items()
    )
    text = html_to_unicode(content_type, start)[1] + ("…" if size > len(start) else "")
    return (
        f"<div><b>{response.status_code} {escape(response.reason)}</b> "
        f"<code>{escape(response.masked_url)}</code><br>{escape(' · '.join(facts))}"
        f"{_folded('Headers', headers)}{_folded('Body', '(not text)' if chr(0) in text else text)}"
        "</div>"
    )


def _shown(name: str, value: str) -> str:
    return MASK if name.lower() == "set-cookie" or may_be_secret(name) else mask_text(value)


def _folded(title: str, text: str) -> str:
    block = f'<pre style="white-space:pre-wrap">{escape(text)}</pre>'
    return f"<details><summary>{title}</summary>{block}</details>"
