"""What the archive formats have in common: one recorded exchange, and an entry's label."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Protocol, cast

from fetchonce.core.errors import UsageError
from fetchonce.core.store import KEY_BYTES
from fetchonce.core.traits import short_hash
from fetchonce.store.record import FORMAT

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.messages import Entry, Pairs

INCOMPLETE = "recorded without their whole body"
TOO_LARGE = "larger than max_body"


class Damaged(Exception):
    """The archive cannot be read. The text says why, as the end of a sentence."""


class Capture(NamedTuple):
    """A request and its response, as an archive has them."""

    method: str
    url: str
    request_headers: Pairs
    request_body: bytes | None
    """None if there was one, which was not recorded."""
    status: int
    reason: str
    headers: Headers
    body: bytes
    """Still encoded, if the headers say so."""
    fetched_at: float
    label: str
    """See `label_of`. Empty if another program wrote the archive."""


class Format(Protocol):
    def read(self, file: BinaryIO, max_body: int) -> Iterator[Capture | str]:
        """Each response, or the reason for skipping it. Raises `Damaged`."""

    def write(self, entries: Iterable[Entry], emit: Callable[[bytes], object]) -> None:
        """Each piece that is emitted may be compressed by itself."""


def format_of(path: object) -> tuple[str, Format]:
    """The path as text, and the format that its extension names."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if isinstance(name, str) and "\0" not in name:
        extension = os.path.splitext(name.lower().removesuffix(".gz"))[1]
        if extension in (".warc", ".har"):
            module = import_module(f"fetchonce.client.archives{extension}")
            return os.path.expanduser(name), cast(Format, module)
    raise UsageError(f"{name} is not named like an archive: end it in .warc, .warc.gz or .har")


class Label(NamedTuple):
    key: bytes
    flags: int
    expired: bool
    latency: float
    traits: str


def label_of(entry: Entry) -> str:
    """One line of ASCII with what an entry has beyond its response, so that it replays as it did.

    The seal tells whether somebody has since edited the archive's URL, which the key stands for.
    """
    facts = f"{FORMAT} {entry.key.hex()} {entry.flags} {entry.expired:d} {entry.latency:.6f}"
    facts += f" {entry.traits.encode(errors='replace').hex() or '-'}"
    return f"{facts} {_seal(facts, entry.method, entry.url)}"


def read_label(capture: Capture) -> Label | None:
    """None unless this release's format wrote it, for this very request."""
    facts, _, seal = capture.label.rpartition(" ")
    if not facts.startswith(f"{FORMAT} ") or seal != _seal(facts, capture.method, capture.url):
        return None
    try:
        _, key, flags, expired, latency, traits = facts.split(" ")
        text = bytes.fromhex(traits.strip("-")).decode()
        label = Label(bytes.fromhex(key), int(flags), expired == "1", float(latency), text)
    except ValueError:
        return None
    is_sound = len(label.key) == KEY_BYTES and 0 <= label.flags < 2**16 and 0 <= label.latency < 1e9
    return label if is_sound else None


def _seal(facts: str, method: str, url: str) -> str:
    return short_hash(f"{facts} {method} {url}")


def format_time(timestamp: float) -> str:
    moment = datetime.fromtimestamp(timestamp, UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="microseconds") + "Z"


def parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Damaged(f"{text[:40]!r} is not a date") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
