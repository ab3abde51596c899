"""Where outputs are kept: as entries of the store, beside their page, and encrypted.

An output can hold secrets, such as the password in a login request, and those are never stored
readably. So its key is derived from all that the callback was given, and is stored nowhere. Who
can derive it could run the callback. That it decrypts also proves that the inputs are the same.
"""

from __future__ import annotations

import json
import os
import time
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from scrapy.utils.asyncio import run_in_thread

from fetchonce.core.headers import Headers
from fetchonce.core.messages import Entry
from fetchonce.core.store import FAMILY_BYTES, KEY_BYTES, RESOURCE_BYTES
from fetchonce.integrations.scrapy.objects.codec import Node

if TYPE_CHECKING:
    from fetchonce.core.steps import StoreCall
    from fetchonce.integrations.scrapy.downloader import Stored
    from fetchonce.integrations.scrapy.objects.inputs import Inputs

FORMAT = b"2"
_NONCE_BYTES = 12


class Shelf:
    """The outputs of one callback for one request.

    The first has a place that a new version of the page or the code takes over. It lists what
    the callback read. Outputs for other values of those reads have places of their own.
    """

    def __init__(self, stored: Stored, name: bytes, version: bytes) -> None:
        """`version` is a hash of the page, the code and the state."""
        self._stored = stored
        self.is_remote = stored.terms.gateway.remote
        self._name = name
        self._version = FORMAT + name + version
        self._label = sha256(b"label" + self._version).hexdigest()[:32]
        self._first_reads: list[list[Any]] | None = None

    async def load(self, inputs: Inputs) -> Node | None:
        """The output for these inputs, which are read as its callback read them."""
        entry = await self._call(("load", self._key(b""), self._stored.keep))
        if entry is None or entry.headers.get("version") != self._label:
            return None
        reads = json.loads(entry.headers["reads"])
        for part, key in reads:
            inputs.read(part, key)
        digest = inputs.digest()
        if (output := self._open(entry, digest)) is not None:
            return output  # If it will not do after all, the next to be saved takes its place.
        self._first_reads = reads
        entry = await self._call(("load", self._key(self._version + digest), 0.0))
        return None if entry is None else self._open(entry, digest)

    async def save(self, inputs: Inputs, output: bytes) -> None:
        if self._stored.terms.options.offline:
            return  # A save may collect garbage, and offline every stored page is needed.
        reads, digest = [list(read) for read in inputs.reads], inputs.digest()
        is_first = reads != self._first_reads
        nonce = os.urandom(_NONCE_BYTES)
        entry = Entry(
            self._key(b"" if is_first else self._version + digest),
            "PARSED",
            self._stored.url,
            "",
            200,
            "",
            Headers.of([("Version", self._label), ("Reads", json.dumps(reads))]),
            nonce + self._cipher(digest).encrypt(nonce, zstandard.compress(output), None),
            time.time(),
            flags=Entry.PARSED,
        )
        # Nothing replaces the others, so they go once they have been unused for long.
        await self._call(("save", entry, self._stored.keep if is_first else 0.0))

    def _open(self, entry: Entry, digest: bytes) -> Node | None:
        sealed = entry.body()
        try:
            packed = self._cipher(digest).decrypt(
                sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None
            )
        except InvalidTag:
            return None
        return json.loads(zstandard.decompress(packed))

    def _cipher(self, digest: bytes) -> AESGCM:
        return AESGCM(sha256(b"cipher" + self._version + digest).digest())

    def _key(self, variant: bytes) -> bytes:
        # With its page's prefix, it is removed when the page is.
        own = sha256(b"key" + self._name + variant).digest()
        return (self._stored.key[:RESOURCE_BYTES] + own)[:FAMILY_BYTES].ljust(KEY_BYTES, b"\0")

    async def _call(self, step: StoreCall) -> Any:
        gateway = self._stored.terms.gateway
        return await run_in_thread(gateway.call, step) if gateway.remote else gateway.call(step)
