"""Why the flow passes over the cache, or over an entry. `reasons` puts them into sentences."""

UPLOAD = "the body is a stream, which cannot be part of a key"
WRITING_BODY = "the body has a password or a mutation, so it is sent as a write"
SIGNS_IN = "it looks like signing in or out, so it is sent as a write"
NO_STORE = "the request says no-store"

TOO_OLD = "expired"
WRITTEN = "expired by a write to this URL"
REFRESH = "refresh was asked for"
NO_CACHE = "the request says no-cache"
CONDITIONAL = "the request is conditional, which only the server can answer"

RECEIPT = "only a receipt for a large download is stored, and that file is not at hand"
NOT_STORABLE = "this ttl would not have stored the copy"
REJECTED = "the stored copy matches reject"
OTHER_SESSION = "the stored copy has a cookie or form that belongs to another session"
RANGE = "the range cannot be cut from the stored copy"
