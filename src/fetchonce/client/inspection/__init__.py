"""The parts of `client.cache`."""
