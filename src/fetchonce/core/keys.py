"""A request as the cache sees it: its key, and which stored variants can answer it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core import causes
from fetchonce.core.asked import LEFT_OUT, Credentials, Variant, read_headers
from fetchonce.core.cookies import Carried, Session, differing_cookie
from fetchonce.core.messages import Entry
from fetchonce.core.secrets import is_choice, is_credential, mask_values, may_be_secret
from fetchonce.core.signs import signs_in
from fetchonce.core.store import FAMILY_BYTES, PAGE_BYTES, RESOURCE_BYTES
from fetchonce.core.traits import HEADER, VISITOR_ID, WEAK_HEADER, digest, split_traits

if TYPE_CHECKING:
    from collections.abc import Mapping

    from fetchonce.core.headers import Headers
    from fetchonce.core.http_fields import Directives
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options
    from fetchonce.core.urls import Url

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"})

_NO_QUERY = bytes(RESOURCE_BYTES - PAGE_BYTES)
_REST_OF_FAMILY = FAMILY_BYTES - RESOURCE_BYTES
_NO_FIELDS: Mapping[str, str] = {}
_NO_CREDENTIALS: frozenset[str] = frozenset()
_NO_TRAITS = Variant(())


class Query:
    """One request, with the options and the session that it is asked under."""

    cause = ""
    """Why the flow passed over the cache or an entry: one of the texts in `causes`."""
    sure_credentials = _NO_CREDENTIALS
    _has_secret_body = False

    def __init__(self, request: Request, options: Options, session: Session) -> None:
        self.request = request
        self.options = options
        self.session = session
        self.fields = _NO_FIELDS
        """The request's headers by lower-cased name."""
        self.cookies: Carried | None = None
        self.credentials = _NO_CREDENTIALS
        """The headers and parameters that may be credentials, or the identity in their place."""
        url, method = request.url, request.method
        self.policy = policy = options.ttl.for_url(url)
        self.mix = mix = session.mix(url) if session.writes else ""
        reads_posts = options.cache_post or options.key is not None
        self.is_read = method in ("GET", "HEAD") or (reads_posts and method in ("POST", "QUERY"))

        if url.query or options.secrets:
            self.resource, href, secret = resource_of(url, options)
            if secret:
                self._add_credentials(Credentials(secret))
        else:
            self.resource, href = digest(url.page)[:PAGE_BYTES] + _NO_QUERY, url.href
        family = f"{method}\n{href}\n{mix}"
        if options.key is not None:
            self.resource = digest(f"key {options.key}")[:RESOURCE_BYTES]
            family = f"key\n{options.key!a}\n{mix}"
        if options.render:  # Scripts see the fragment.
            family += f"\nrender {options.rendering} #{url.fragment}"
        if options.identity:
            self.credentials |= {f"identity {options.identity}"}
        if url.userinfo:
            self._add_credentials(Credentials([("authorization", url.userinfo)]))
        if (options.cert or options.verify is False) and url.secure:
            family += "\nunverified" if options.verify is False else ""
            if options.cert:
                self._add_credentials(Credentials([("secret", options.cert.fingerprint)]))

        asked, variant = self._read_headers() if request.headers else (_NO_FIELDS, _NO_TRAITS)
        self._variant, self.traits = variant, variant.text
        self.directives = policy.directives(asked)
        if request.body != b"" and self.is_read:
            family += self._read_body()
        if (self.cookies or reads_posts) and self.is_read and signs_in(self):
            self.is_read, self.cause = False, causes.SIGNS_IN
        self.may_be_served = self.is_read and ("no-store" not in self.directives or options.offline)
        if self.credentials:
            family += "\n" + ascii(sorted(self.credentials))
        self.key = self.resource + digest(family)[:_REST_OF_FAMILY] + variant.key

    @property
    def has_authorization(self) -> bool:
        return "authorization" in self.fields or bool(self.request.url.userinfo)

    @property
    def has_credentials(self) -> bool:
        return bool(self.credentials) or self.cookies is not None

    def _add_credentials(self, added: Credentials) -> None:
        self.credentials |= added.suspect
        if not self.options.identity:
            self.credentials |= added.sure
            self.sure_credentials |= added.sure

    def _read_headers(self) -> tuple[Directives, Variant]:
        request, options, ignore = self.request, self.options, self.options.ignore
        asked = read_headers(
            tuple(request.headers),
            request.body != b"",
            self.policy.follows_http,
            ignore,
            options.secrets,
        )
        self.fields, variant = asked.fields, asked.variant
        if asked.credentials is not None:
            self._add_credentials(asked.credentials)
            if "host" in self.fields:
                self.credentials -= {f"host {request.url.host}"}
        if self.fields.get("cookie") and not (ignore is not None and ignore("cookie")):
            self.cookies = Carried(self, self.fields["cookie"])
            variant = Variant(variant.traits + self.cookies.traits)
        return asked.directives, variant if options.key is None else _NO_TRAITS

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
        return self.key[:FAMILY_BYTES] + self._variant.strict_key

    def key_for(self, headers: Headers, flags: int) -> bytes:
        """The key under which a response to this request is stored."""
        if not self.traits:
            return self.key
        vary = headers.members("vary")
        by_cookie = "cookie" in vary or flags & Entry.HAS_LOGIN
        for kind, _, name in self._variant.traits:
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
            or any(may_be_secret(name) for name in names if name not in LEFT_OUT)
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
        for kind, _, name in stored.symmetric_difference(self._variant.traits):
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
