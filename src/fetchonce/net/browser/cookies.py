"""Cookies on their way into a tab, and out of it again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core.jar import split_cookies

if TYPE_CHECKING:
    from fetchonce.core.messages import Request
    from fetchonce.net.browser.devtools import Message, Session


def _sent(request: Request) -> list[tuple[str, str]]:
    lines = [value for name, value in request.headers if name.lower() == "cookie"]
    return split_cookies("; ".join(lines))


async def hand_in(session: Session, request: Request) -> None:
    """One by one, so that a cookie which the browser refuses does not take the others with it."""
    url = request.url
    for name, value in _sent(request):
        scope = {"url": url.origin, "path": "/", "httpOnly": name in request.http_only}
        session.tell("Network.setCookie", name=name, value=value, **scope)
    if _sent(request):
        await session.ask("Network.getCookies", urls=[url.href])


async def newly_set(session: Session, request: Request, target: str) -> list[tuple[str, str]]:
    """`Set-Cookie` headers for what a page has set before it goes on to `target`."""
    found = await session.ask("Network.getCookies", urls=[request.url.href, target])
    sent, host = set(_sent(request)), "." + request.url.hostname
    return [
        ("Set-Cookie", _line(cookie))
        for cookie in found["cookies"]
        if (cookie["name"], cookie["value"]) not in sent
        and host.endswith("." + cookie["domain"].lstrip("."))
    ]


def _line(cookie: Message) -> str:
    parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    parts += [f"Domain={cookie['domain']}"] if cookie["domain"].startswith(".") else []
    parts += ["Secure"] if cookie["secure"] else []
    parts += ["HttpOnly"] if cookie["httpOnly"] else []
    return "; ".join(parts)
