"""What a request's TLS settings mean for its key."""

from __future__ import annotations

import functools
import os
import ssl
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from fetchonce.core.certificates import Certificate, read_certificate


class Tls(NamedTuple):
    verifies: bool = True
    certificate: Certificate | None = None


VERIFIED = Tls()

_certificates: WeakKeyDictionary[object, Certificate] = WeakKeyDictionary()


def tls_of(verify: Any, cert: Any = None) -> Tls:
    """From `verify` and `cert` as requests and httpx take them. `verify` may be a context."""
    if verify is True and not cert:
        return VERIFIED
    certificate = _certificate(cert) if cert else None
    if not hasattr(verify, "verify_mode"):
        return Tls(bool(verify), certificate)
    verifies = verify.check_hostname and verify.verify_mode != ssl.CERT_NONE
    inner = getattr(verify, "_ctx", verify)  # truststore's hands all on to a standard one.
    return Tls(verifies, certificate or _certificates.get(verify) or _certificates.get(inner))


def _certificate(cert: Any) -> Certificate:
    path = os.fsdecode(cert[0] if isinstance(cert, tuple | list) else cert)
    return Certificate(read_certificate(path, path).fingerprint)


def _note_certificates() -> None:
    """A client certificate is a credential, and a context cannot be asked whether it has one."""
    load = ssl.SSLContext.load_cert_chain

    @functools.wraps(load)
    def load_and_note(context: ssl.SSLContext, certfile: Any, *rest: Any, **named: Any) -> None:
        load(context, certfile, *rest, **named)
        _certificates[context] = _certificate(certfile)

    ssl.SSLContext.load_cert_chain = load_and_note  # type: ignore[method-assign,assignment]


_note_certificates()
