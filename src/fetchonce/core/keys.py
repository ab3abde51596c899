"""A request as the cache sees it: its key, and which stored variants can answer it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fetchonce.core import causes
from fetchonce.core.cookies import Carried, Session, differing_cookie, signs_in
from fetchonce.core.http_fields import Directives, parse_directives
from fetchonce.core.messages import Entry
from fetchonce.core.secrets import is_choice, is_credential, mask_values, may_be_secret
from fetchonce.core.store import FAMILY_BYTES, KEY_BYTES, PAGE_BYTES, RESOURCE_BYTES
from fetchonce.core.traits import (
    HEADER,
    VISITOR_ID,
    WEAK_HEADER,
    Trait,
    digest,
    join_traits,
    short_hash,
    split_traits,
)

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options
    from fetchonce.core.urls import Url

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"})
CONDITIONS = frozenset({"if-none-match", "if-modified-since", "if-match", "if-unmodified-since"})

# They are about the connection, or about how to use the cache, and never about the answer.
_LEFT_OUT = CONDITIONS | {
    *("accept-encoding", "connection", "keep-alive", "te", "expect", "priority"),
    *("content-length", "transfer-encoding", "proxy-authorization", "proxy-connection"),
    *("cache-control", "pragma", "range", "if-range", "cookie"),
}
_WEAK = (
    r"referer|traceparent|tracestate|baggage|b3|sentry-trace|newrelic|uber-trace-id"
    r"|x-(b3|datadog|ot|instana)-.*|x-cloud-trace-context|amz-sdk-(invocation-id|request)"
    r"|(.*-)?(request|correlation|trace|span)-?id"
)
_NO_QUERY = bytes(RESOURCE_BYTES - PAGE_BYTES)
_NO_TRAITS = bytes(KEY_BYTES - FAMILY_BYTES)


class Query:
    """One request, with the options and the session that it is asked under."""

    # Most requests have no headers, query or body, and so set none of these.
    fields: dict[str, str] = {}  # noqa: RUF012
    """The request's headers by lower-cased name."""
    cookies: Carried | None = None
    credentials: frozenset[str] = frozenset()
    """The headers and parameters that may be credentials, or the identity in their place."""
    sure_credentials: frozenset[str] = frozenset()
    traits = ""
    cause = ""
    """Why the flow passed over the cache or an entry: one of the texts in `causes`."""
    _has_secret_body = False
    _trait_list: list[Trait] = []  # noqa: RUF012

    def __init__(self, request: Request, options: Options, session: Session) -> None:
        self.request = request
        self.options = options
        self.session = session
        url, method = request.url, request.method
        self.policy = options.ttl.for_url(url)
        self.mix = session.mix(url)
        reads_posts = options.cache_post or options.key is not None
        self.is_read = method in ("GET", "HEAD") or (reads_posts and method in ("POST", "QUERY"))

        self.resource = digest(url.page)[:PAGE_BYTES] + _NO_QUERY
        family = f"{method}\n{url.href}\n{self.mix}"
        if url.query or options.secrets:
            self.resource, href, secret = resource_of(url, options)
            family = f"{method}\n{href}\n{self.mix}"
            self._add_credentials(secret)
        if options.key is not None:
            self.resource = digest(f"key {options.key}")[:RESOURCE_BYTES]
            family = f"key\n{options.key!a}\n{self.mix}"
        if options.render:  # Scripts see the fragment.
            family += f"\nrender {options.rendering} #{url.fragment}"
        if options.identity:
            self.credentials |= {f"identity {options.identity}"}
        if url.userinfo:
            self._add_credentials([("authorization", url.userinfo)])
        if (options.cert or options.verify is False) and url.secure:
            family += "\nunverified" if options.verify is False else ""
            if options.cert:
                self._add_credentials([("secret", options.cert.fingerprint)])

        asked: Directives = {}
        variant = _NO_TRAITS
        if request.headers:
            asked, variant = self._read_headers()
        self.directives = self.policy.directives(asked)
        if request.body != b"" and self.is_read:
            family += self._read_body()
        if self.is_read and (self.cookies or reads_posts) and signs_in(self):
            self.is_read, self.cause = False, causes.SIGNS_IN
        if self.credentials:
            family += "\n" + ascii(sorted(self.credentials))
        self.key = self.resource + digest(family)[: FAMILY_BYTES - RESOURCE_BYTES] + variant

    @property
    def has_authorization(self) -> bool:
        return "authorization" in self.fields or bool(self.request.url.userinfo)

    @property
    def has_credentials(self) -> bool:
        return bool(self.credentials) or self.cookies is not None

    def _add_credentials(self, named: list[tuple[str, str]]) -> None:
        suspect: list[str] = []
        sure: list[str] = []
        for name, value in named:
            (sure if is_credential(name) else suspect).append(f"{name} {value}")
        if suspect:
            self.credentials = self.credentials.union(suspect)
        if sure and not self.options.identity:
            self.credentials = self.credentials.union(sure)
            self.sure_credentials = self.sure_credentials.union(sure)

    def _read_headers(self) -> tuple[Directives, bytes]:
        fields: dict[str, str] = {}
        for name, value in self.request.headers:
            name = name.lower()
            joint = "; " if name == "cookie" else ", "
            fields[name] = fields[name] + joint + value if name in fields else value
        self.fields = fields
        options, traits = self.options, []
        for name, value in fields.items():
            if name in _LEFT_OUT or (options.ignore is not None and options.ignore(name)):
                continue
            if may_be_secret(name):
                self._add_credentials([(name, value)])
            elif options.secrets and (masked := mask_values(value, options.secrets)) != value:
                self._add_credentials([(name, masked), ("secret", value)])
            elif name == "host":  # It names another site, so it counts whatever `Vary` says.
                self._add_credentials([(name, value)] if value != self.request.url.host else [])
            elif (name != "content-type" or self.request.body == b"") and (
                trait := _header_trait(name, value, self.policy.follows_http)
            ):
                traits.append(trait)
        if fields.get("cookie") and not (options.ignore is not None and options.ignore("cookie")):
            self.cookies = Carried(self, fields["cookie"])
            traits += self.cookies.traits
        traits = sorted(traits) if options.key is None else []
        self._trait_list, self.traits = traits, join_traits(traits)

        asked = fields.get("cache-control")
        if asked is None and "no-cache" in fields.get("pragma", "").lower():
            asked = "no-cache"  # RFC 9111 §5.4
        counted = [trait for trait in traits if trait[0] not in (WEAK_HEADER, VISITOR_ID)]
        return parse_directives(asked or ""), _variant(counted)

    def _read_body(self) -> str:
        from fetchonce.core.payload import canonical_body

        options, body = self.options, self.request.body

        def leave_out(name: str) -> bool:
            self._has_secret_body |= is_credential(name)
            is_ignored = options.ignore is not None and options.ignore(name)
            return is_ignored or (options.identity is not None and is_credential(name))

        if body is not None:
            body = canonical_body(body, self.fields.get("content-type", ""), leave_out)
        if body is None:
            self.is_read = False
            self.cause = causes.UPLOAD if self.request.body is None else causes.WRITING_BODY
            return ""
        if options.secrets and not self._has_secret_body:
            text = body.decode(errors="replace")
            self._has_secret_body = mask_values(text, options.secrets) != text
        return "\n" + body.decode("latin-1") if options.key is None else ""

    @property
    def strict_key(self) -> bytes:
        """The key for a page that depends on `Referer` or on a visitor id."""
        traits = [t for t in self._trait_list if t[0] != WEAK_HEADER or t[2] == "referer"]
        return self.key[:FAMILY_BYTES] + _variant(traits)

    def key_for(self, headers: Headers, flags: int) -> bytes:
        """The key under which a response to this request is stored."""
        if not self.traits:
            return self.key
        vary = headers.members("vary")
        by_cookie = "cookie" in vary or flags & Entry.HAS_LOGIN
        for kind, _, name in self._trait_list:
            if by_cookie if kind == VISITOR_ID else kind == WEAK_HEADER and name in vary:
                return self.strict_key
        return self.key

    def entry_flags(self, headers: Headers, flags: int) -> int:
        """A response's `flags`, with those that say how it was fetched."""
        options, url = self.options, self.request.url
        if (self.credentials or self.fields or url.query or self.mix or self._has_secret_body) and (
            self._is_private("cookie" in headers.members("vary") or bool(flags & Entry.HAS_LOGIN))
        ):
            flags |= Entry.PRIVATE
        if options.render:
            flags |= Entry.RENDERED
        if options.verify is False and url.secure:
            flags |= Entry.UNVERIFIED
        return flags if options.key is None else flags | Entry.NAMED

    def _is_private(self, counts_visitor_ids: bool) -> bool:
        """Unlike in the key, credentials count here even if `ignore` names them."""
        carried = self.cookies
        if carried is None:
            has_cookies = bool(self.fields.get("cookie"))
        else:
            has_cookies = any(
                counts_visitor_ids
                if name in carried.visitor_ids
                else name in carried.vouching or not is_choice(name, value)
                for name, value in carried.marked.values()
            )
        names = [*self.fields, *(name for name, _ in self.request.url.parameters())]
        return (
            has_cookies
            or self._has_secret_body
            or bool(self.mix)
            or any(not credential.startswith("host ") for credential in self.credentials)
            or any(may_be_secret(name) for name in names if name not in _LEFT_OUT)
        )

    @property
    def may_match_siblings(self) -> bool:
        """Whether an entry under another key of the family could answer."""
        has_cookies = self.cookies is not None or self.session.pool is not None
        return self.policy.follows_http or has_cookies or "referer" in self.fields

    def difference(self, entry: Entry) -> str | None:
        """The header or cookie over which an entry of the same family is missed, if any."""
        if entry.traits == self.traits:
            return None
        stored, vary = split_traits(entry.traits), entry.headers.members("vary")
        follows_http, ignore = self.policy.follows_http, self.options.ignore
        for kind, _, name in stored.symmetric_difference(self._trait_list):
            if kind == HEADER:
                counts = name in vary or not follows_http
            else:
                counts = (
                    kind == WEAK_HEADER and name in vary and (follows_http or name == "referer")
                )
            if counts and not (ignore is not None and ignore(name)):
                return name
        cookie = differing_cookie(self, entry, stored, vary)
        return None if cookie is None else f"cookie {cookie}"


def resource_of(url: Url, options: Options) -> tuple[bytes, str, list[tuple[str, str]]]:
    """A URL's resource hash, the URL as it counts in a key, and its parameters that are secrets."""
    public, counted, secret = [], [], []
    for name, written in url.parameters():
        if options.ignore is not None and options.ignore(name):
            continue
        if may_be_secret(name):
            secret.append((name, written))
        if not is_credential(name):
            public.append(written)
        if not (options.identity and is_credential(name)):
            counted.append(written)
    page, query = url.page, "&".join(public)
    href = f"{page}?{'&'.join(counted)}" if counted else page
    if options.secrets and (masked := mask_values(href, options.secrets)) != href:
        secret.append(("secret", ascii(sorted(options.secrets))))
        page, query = mask_values(page, options.secrets), mask_values(query, options.secrets)
        href = masked if options.identity else href
    query_hash = digest(query)[: len(_NO_QUERY)] if query else _NO_QUERY
    return digest(page)[:PAGE_BYTES] + query_hash, href, secret


def _variant(traits: list[Trait]) -> bytes:
    return digest(join_traits(traits))[: len(_NO_TRAITS)] if traits else _NO_TRAITS


@lru_cache(maxsize=1024)
def _header_trait(name: str, value: str, follows_http: bool) -> Trait | None:
    if name == "accept" and value == "*/*":
        return None  # RFC 9110 §12.5.1: the same as no header.
    if name in ("accept-language", "accept-charset"):  # RFC 9111 §4.1
        value = value.lower().replace(" ", "")
    elif follows_http and '"' not in value:  # The same section. In quotes, a comma is text.
        value = ",".join(member.strip(" \t") for member in value.split(","))
    return WEAK_HEADER if re.fullmatch(_WEAK, name) else HEADER, short_hash(value), name
