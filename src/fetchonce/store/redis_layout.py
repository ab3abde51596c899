"""The names of the Redis store's keys. `docs/redis.md` describes what each holds.

An entry's id is its key in hexadecimal, so that a prefix of one is a prefix of the other.
"""

META = "fetchonce:meta"
IDS = "fetchonce:ids"
LEDGER = "fetchonce:ledger"
"""By id, with spaces between: keep, the previous version's bytes, and the entry's facts. Those are
its record's bytes, its body's, when it was fetched, its status, flags, method and URL."""
FETCHED = "fetchonce:fetched"
USED = "fetchonce:used"
EXPIRY = "fetchonce:expiry"
PARSED = "fetchonce:parsed"
"""The part of `FETCHED` that is `Entry.PARSED`, and so does not count among the responses."""
HOST_ENTRIES = "fetchonce:host-entries"
HOST_BYTES = "fetchonce:host-bytes"
# Prefixes
ENTRY = "fetchonce:entry:"
PREVIOUS = "fetchonce:previous:"
WRITTEN = "fetchonce:written:"
NOTE = "fetchonce:note:"
LEASE = "fetchonce:lease:"
TURN = "fetchonce:turn:"
HELD_OFF = "fetchonce:held-off:"

ENTRY_OVERHEAD = 1000
"""About what Redis spends on an entry's key and its place in the indexes, in bytes."""
