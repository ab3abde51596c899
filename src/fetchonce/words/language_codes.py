"""The languages that pages can be judged to be in."""

from __future__ import annotations

import re

UNKNOWN = "und"

# The labels of fastText's lid.176 model.
CODES = frozenset(
    """
    af als am an ar arz as ast av az azb ba bar bcl be bg bh bn bo bpy br bs bxr ca cbk ce
    ceb ckb co cs cv cy da de diq dsb dty dv el eml en eo es et eu fa fi fr frr fy ga gd gl
    gn gom gu gv he hi hif hr hsb ht hu hy ia id ie ilo io is it ja jbo jv ka kk km kn ko
    krc ku kv kw ky la lb lez li lmo lo lrc lt lv mai mg mhr min mk ml mn mr mrj ms mt mwl
    my myv mzn nah nap nds ne new nl nn no oc or os pa pam pfl pl pms pnb ps pt qu rm ro ru
    rue sa sah sc scn sco sd sh si sk sl so sq sr su sv sw ta te tg th tk tl tr tt tyv ug uk
    ur uz vec vep vi vls vo wa war wuu xal xmf yi yo yue zh
    """.split()  # noqa: SIM905
)
_SAME_AS = {"nb": "no", "nn": "no", "iw": "he", "in": "id", "fil": "tl", "wuu": "zh", "arz": "ar"}
# ISO 639-2's codes, and the country codes that sites use in a language's place.
_OTHER_NAMES = """
    ar:ara bg:bul cs:ces,cze,cz da:dan,dk de:deu,ger el:ell,gre,gr en:eng es:spa,esp et:est fi:fin
    fr:fra,fre he:heb hi:hin hr:hrv hu:hun it:ita ja:jpn,jp ko:kor,kr lt:lit lv:lav nl:nld,dut
    no:nor pl:pol pt:por ro:ron,rum ru:rus sk:slk,slo sl:slv sr:srp sv:swe,se th:tha tr:tur
    uk:ukr,ua vi:vie zh:zho,chi,cn
"""
_IN_PATHS = {name: group[:2] for group in _OTHER_NAMES.split() for name in group[3:].split(",")}


def language_code(tag: str) -> str | None:
    """The code for a tag's primary language, so `de` for `de-AT`. None if it is not known."""
    primary = re.split(r"[-_,; ]", tag.strip().lower(), maxsplit=1)[0]
    primary = _SAME_AS.get(primary, primary)
    return primary if primary in CODES else None


def language_of_segment(segment: str) -> str | None:
    """The language that a lower-cased segment of a path names: `en`, `fr-fr` or `rus`."""
    found = re.fullmatch(r"([a-z]{2})(?:[-_](?:[a-z]{2}|han[st]))?|([a-z]{3})", segment)
    if not found:
        return None
    return _IN_PATHS.get(found[1] or found[2]) or language_code(found[1] or "")
