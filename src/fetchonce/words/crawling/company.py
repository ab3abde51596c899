"""`--preset company`: the pages on which a German or English company site describes itself."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fetchonce.words.addresses import PAGE_EXTENSIONS
from fetchonce.words.language_codes import language_of_segment

if TYPE_CHECKING:
    from fetchonce.core.urls import Url

_SUBDOMAINS = frozenset({"shop", "ordershop", "wzshop", "job", "jobs", "m", "blog"})
_DATE = re.compile(r"0[1-9]|1[0-2]|(?:19|20)\d\d")
_SEGMENTS = frozenset(
    """
    impressum imprint agb agbs terms terms-and-conditions terms-of-use nutzungsbedingungen
    datenschutz datenschutzerklaerung datenschutzerklärung datenschutzhinweise privacy
    privacy-policy legal legal-notice rechtliches disclaimer haftungsausschluss widerruf
    widerrufsrecht cookies cookie-policy copyright

    kontakt kontaktformular contact contacts contact-us anfahrt directions ansprechpartner
    standorte locations newsletter login logout anmelden anmeldung register registrieren signup
    account konto mein-konto my-account

    news aktuelles aktuell neuigkeiten nachrichten presse press pressemitteilungen blog forum
    gaestebuch gästebuch guestbook event events termine veranstaltungen messen kalender calendar
    archiv archive rss feed

    shop onlineshop store produkt produkte product products katalog kataloge catalog catalogue
    cart warenkorb basket checkout kasse versand shipping service services leistungen support

    unternehmen company team karriere career careers job jobs stellen stellenangebote
    stellenanzeigen ausbildung bewerbung faq hilfe help

    galerie gallery bilder images fotos photos video videos media medien mediathek download
    downloads sitemap search suche tag tags category categories kategorie kategorien author print
    """.split()  # noqa: SIM905
)


def refusal(url: Url, subdomain: str, languages: Collection[str]) -> str | None:
    """Why a link is left out, if it is. `languages` are those whose sections are wanted."""
    if left_out := _SUBDOMAINS.intersection(subdomain.split(".")):
        return f"the subdomain {min(left_out)}"
    segments = unquote(url.path).lower().split("/")[1:]
    if (language := language_of_segment(segments[0])) and language not in languages:
        return f"another language's section, {segments[0]}"
    _, dot, extension = segments[-1].rpartition(".")
    if dot and extension not in PAGE_EXTENSIONS:
        return f"the extension .{extension}"
    for segment in segments:
        stem, _, extension = segment.rpartition(".")
        name = stem if extension in PAGE_EXTENSIONS else segment
        if name in _SEGMENTS or _DATE.fullmatch(name):
            return f"the segment {name}"
    return None
