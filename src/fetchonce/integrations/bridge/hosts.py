"""The hosts that `install()` leaves alone."""

from __future__ import annotations

from ipaddress import IPv6Address, ip_address

# Clouds' metadata services that go by a name, or by an address outside the link-local ranges.
_METADATA_HOSTS = frozenset(
    {"metadata", "metadata.google.internal", "metadata.goog", "instance-data"}
    | {"100.100.100.200", "[fd00:ec2::254]", "[fd00:ec2::23]"}
)


def is_link_local(hostname: str) -> bool:
    """Whether a normalised URL's host answers for this machine alone (RFC 3927, RFC 4291 §2.5.6).

    Cloud SDKs get their short-lived credentials there, which must be neither kept nor shared.
    """
    if hostname.removesuffix(".") in _METADATA_HOSTS:
        return True
    if not hostname.startswith(("169.254.", "[")):
        return False
    try:
        address = ip_address(hostname.strip("[]"))
    except ValueError:
        return False
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    return (mapped or address).is_link_local
