"""The object cache: what a callback yielded for a page, replayed in place of the callback."""
