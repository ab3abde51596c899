"""The `fetchonce` logger, without loading `logging` for a program that never logs."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger

_DEBUG = 10
_loaded: Logger | None = None


def _logger() -> Logger:
    global _loaded
    if _loaded is None:
        import logging

        _loaded = logging.getLogger("fetchonce")
    return _loaded


def warn(message: str) -> None:
    _logger().warning(message)


def is_debugging() -> bool:
    """Every hit asks, so the levels are compared before any call is made."""
    # Nobody can have turned debugging on without importing the module.
    if _loaded is None and "logging" not in sys.modules:
        return False
    logger = _loaded or _logger()
    is_low = (logger.level or logger.root.level) <= _DEBUG
    return is_low and logger.isEnabledFor(_DEBUG) and _is_heard(logger)


def _is_heard(logger: Logger) -> bool:
    """Scrapy, for one, lets every level through its loggers and filters in its handlers."""
    return any(handler.level <= _DEBUG for handler in logger.handlers) or (
        logger.propagate and logger.parent is not None and _is_heard(logger.parent)
    )


def debug(message: str) -> None:
    if is_debugging():
        _logger().debug(message)
