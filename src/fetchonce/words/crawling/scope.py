"""The link filter: which URLs belong to a site, and which of them are the same page."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fetchonce.core.urls import Url
from fetchonce.words.addresses import is_within, place_of, site_host
from fetchonce.words.crawling import company
from fetchonce.words.language_codes import language_of_segment

if TYPE_CHECKING:
    from fetchonce.words.rules import Rules

_TRACKING_OR_SESSION = re.compile(
    r"(?i)(?:utm|pk|mtm|hsa)_\w+|[gd]clid|[gw]braid|(?:fb|ms|y|tt|tw)clid|gad_source|srsltid|igshid"
    r"|mc_[ce]id|_gl|_ga|_hs(?:enc|mi)|mkt_tok|replytocom"
    r"|\w*sess(?:ion)?[-_]?(?:id|key|token)\w*|(?:osc|zen|xtc|mod|force_)s?id|cfid|cftoken"
)
# With a short value, these number a page as often as not.
_MAYBE_SESSION = re.compile(r"(?i)(?:(?:sid|sess|session)=(?=.*\d)[\w-]{8,}|s=[\da-f]{16,})")
_SESSION_IN_PATH = re.compile(r"(?i);\w*(?:sess(?:ion)?id|sid)=[^/]*|/\((?:[a-z]\(\w+\))+\)(?=/)")
_NOT_HTML = frozenset(
    """
    7z aac ai apk avi avif bin bmp bz2 css csv deb dmg doc docx dwg dxf eot eps epub exe flac flv
    gif gz heic ico ics iso jar jpeg jpg js json m4a m4v mjs mkv mov mp3 mp4 mpeg mpg msi odp ods
    odt ogg ogv otf pdf pkg png pps ppt pptx ps psd rar rpm rss rtf step stp svg swf tar tgz tif
    tiff ttf txt vcf wasm wav webm webp whl wma wmv woff woff2 xls xlsx xml xz zip zst
    """.split()  # noqa: SIM905
)


def cleaned(url: Url) -> Url:
    """The URL without tracking parameters and session ids."""
    page = _SESSION_IN_PATH.sub("", url.page)
    kept = "&".join(
        pair
        for name, pair in url.parameters()
        if not (_TRACKING_OR_SESSION.fullmatch(name) or _MAYBE_SESSION.fullmatch(pair))
    )
    href = f"{page}?{kept}" if kept else page
    return url if href == url.href else Url(href)


class Scope:
    """A host with its subdomains, or one `place` on a portal."""

    def __init__(self, start: Url, place: str | None, rules: Rules) -> None:
        self.host = site_host(start.host)
        self.place = place
        self._rules = rules
        self._include = list(map(re.compile, rules.include))
        self._exclude = list(map(re.compile, rules.exclude))
        self._languages = set(rules.lang)
        self.note_language(language_of_segment(start.path.lower().split("/")[1]))

    def note_language(self, language: str | None) -> None:
        """Unless the user named languages, the start page's own is the one that is wanted."""
        if language and not self._rules.lang:
            self._languages.add(language)

    def has_host(self, host: str) -> bool:
        return host == self.host or f".{site_host(host)}".endswith(f".{self.host}")

    def contains(self, url: Url) -> bool:
        if self.place is None:
            return self.has_host(url.host)
        return site_host(url.host) == self.host and is_within(url, self.place)

    def key(self, url: Url) -> str:
        """The same for the URLs of one page. `url` has been cleaned."""
        if self._rules.preset:
            return site_host(url.host) + place_of(url)
        return f"{site_host(url.host)}{url.path}?{'&'.join(sorted(url.query.split('&')))}"

    def refusal(self, url: Url) -> str | None:
        """Why a link on the site is not followed, if it is not."""
        if url.userinfo:
            return "it has a user name in it"
        _, dot, extension = url.path.rpartition(".")
        if dot and extension.lower() in _NOT_HTML:
            return f"a .{extension.lower()} file"
        # A pattern that begins with ^/ means the path.
        forms = (url.href, url.href[len(url.origin) :])
        if any(pattern.search(form) for pattern in self._exclude for form in forms):
            return "--exclude matches it"
        if self._include and not any(p.search(form) for p in self._include for form in forms):
            return "--include does not match it"
        if self._rules.preset:
            subdomain = site_host(url.host).removesuffix(self.host)
            if cause := company.refusal(url, subdomain, self._languages):
                return f"the preset leaves out {cause}"
        return None
