"""The caching rules: messages, options, keys, freshness and the flow. No I/O and no clock."""
