"""File names: legal on every system, inside `dataPath`, and never one for two downloads."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from xxhash import xxh3_64_digest, xxh3_128_digest

from fetchonce.pipeline.addresses import shown
from fetchonce.pipeline.config import CURSOR
from fetchonce.pipeline.templates import percent_encoded

if TYPE_CHECKING:
    from collections.abc import Iterable

    from fetchonce.pipeline.config import Item
    from fetchonce.pipeline.folder import Folder
    from fetchonce.pipeline.notes import Notes
    from fetchonce.pipeline.paging import Walk
    from fetchonce.pipeline.templates import Template, Values
    from fetchonce.pipeline.variables import Echoes

MAX_NAME_BYTES = 255
_ILLEGAL = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9]) *(?=\.|\Z)", re.IGNORECASE)
_SURELY_LEGAL = re.compile(r"[\w-]{5,200}\.\w{1,9}", re.ASCII)


class Name(NamedTuple):
    path: str
    """From `dataPath`, with `/` between folders."""
    is_suffixed: bool
    owner: str | None = None
    """Whose it is, if other values could give the same name."""


class _Claims:
    """Who has each name. A million take 20 MB, where a dict would take over 100."""

    def __init__(self, *, folds_case: bool) -> None:
        self._folds_case = folds_case
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def take(self, path: str, identity: bytes) -> bool:
        """Whether the name was free, or was this download's already."""
        if self._folds_case:
            from unicodedata import normalize

            path = normalize("NFD", path).casefold()
        digest = xxh3_128_digest(path.encode(errors="surrogatepass"))
        bucket, key = self._buckets[digest[:2]], digest[2:10]
        if (found := bucket.find(key)) < 0:
            bucket += key + identity
            return True
        return bucket.startswith(identity, found + len(key))


class Names:
    def __init__(
        self, folder: Folder, notes: Notes, echoes: Echoes, reserved: Iterable[str]
    ) -> None:
        """`reserved` are the paths of files that are no downloads."""
        self._folder, self._notes, self._echoes = folder, notes, echoes
        self._claims = _Claims(folds_case=folder.folds_case)
        for path in map(os.path.abspath, reserved):
            inside = path.removeprefix(os.path.join(os.path.abspath(folder.path), ""))
            self._claims.take(inside.replace(os.sep, "/"), bytes(8))

    def claim(self, item: Item, walk: Walk) -> Name:
        """The first download to ask for a name keeps it, and later ones get a suffix."""
        values = walk.values
        sent = [values[name] for name in item.references_beside_uri]
        identity = _digest(walk.address, item.signature, *sent)
        if item.output:
            path, owner = self._from_output(item.output, values)
        else:
            path, owner = self._from_uri(item, walk)
        if (
            not walk.is_crowded
            and not (owner and self._was_anothers(path, owner))
            and self._claims.take(path, identity)
        ):
            return Name(path, False, owner)
        while True:
            folders, slash, last = path.rpartition("/")
            suffixed = folders + slash + _with_suffix(last, identity)
            if self._claims.take(suffixed, identity):
                return Name(suffixed, True)
            path = suffixed

    def _from_output(self, output: Template, values: Values) -> tuple[str, str | None]:
        given = [values[name] for name in output.references]
        path = output.join([_escaped(self._echoes.hidden(value)) for value in given])
        if not _SURELY_LEGAL.fullmatch(path):
            path = "/".join(map(_legal, path.split("/"), output.text.split("/")))
        is_ambiguous = (
            "%" in path
            or (len(given) > 1 and not (all(map(str.isalnum, given)) and _parts_words(output)))
            or (self._folder.folds_case and any(value != value.lower() for value in given))
        )
        return path, _digest(*given).hex() if is_ambiguous else None

    def _from_uri(self, item: Item, walk: Walk) -> tuple[str, str | None]:
        uri = shown(walk.link) if walk.link else item.uri.as_given(walk.values)
        # .NET counts a character beyond U+FFFF as two.
        uri = re.sub("[\U00010000-\U0010ffff]", "__", self._echoes.hidden(uri))
        path = _legal(re.sub("[^A-Za-z0-9]", "_", uri) + ".json", "")
        in_body = [name for template in item.body_templates for name in template.references]
        in_uri = (walk.values[name] for name in item.uri.template.references if name != CURSOR)
        if not (walk.link or in_body) and all(map(str.isalnum, in_uri)):
            return path, None
        return path, _digest(walk.address, *(walk.values[name] for name in in_body)).hex()

    def _was_anothers(self, path: str, owner: str) -> bool:
        """An earlier run may have met the values in another order."""
        if not self._folder.has(path):
            return False
        return self._notes.read("owner", self._folder.absolute(path)) not in (None, owner)

    def note_owner(self, name: Name) -> None:
        if name.owner:
            self._notes.write("owner", self._folder.absolute(name.path), text=name.owner)


@lru_cache(maxsize=16)
def _parts_words(output: Template) -> bool:
    """Whether punctuation stands between each two references."""
    return all(literal and not literal.isalnum() for literal in output.literals[1:-1])


def _escaped(value: str) -> str:
    return value if value.isalnum() else _ILLEGAL.sub(lambda char: percent_encoded(char[0]), value)


def _legal(name: str, written: str) -> str:
    """One file's or folder's name. `written` is its part of `output`."""
    if name.startswith(".") and written.startswith("{") and name != written.rpartition("}")[2]:
        name = "%2E" + name[1:]
    if name.endswith((".", " ")):  # Windows drops these.
        name = f"{name[:-1]}%{ord(name[-1]):02X}"
    if not name or _DEVICE.match(name):
        name = "%" + name
    if len(name) > MAX_NAME_BYTES // 4 and len(name.encode()) > MAX_NAME_BYTES:
        name = _with_suffix(name, _digest(name))
    return name


def _with_suffix(name: str, digest: bytes) -> str:
    stem, extension = os.path.splitext(name)
    if len(extension) > 16:
        stem, extension = name, ""
    ending = f"_{digest.hex()}{extension}"
    return stem.encode()[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def _digest(*texts: str) -> bytes:
    return xxh3_64_digest(ascii(texts).encode())
