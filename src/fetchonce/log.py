"""The `fetchonce` logger, without loading `logging` for a program that never logs."""

from __future__ import annotations

import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger

_DEBUG = 10


@cache
def _logger() -> Logger:
    import logging

    return logging.getLogger("fetchonce")


def warn(message: str) -> None:
    _logger().warning(message)


def is_debugging() -> bool:
    # Nobody can have turned debugging on without importing the module.
    return "logging" in sys.modules and _logger().isEnabledFor(_DEBUG) and _is_heard(_logger())


def _is_heard(logger: Logger) -> bool:
    """Scrapy, for one, lets every level through its loggers and filters in its handlers."""
    return any(handler.level <= _DEBUG for handler in logger.handlers) or (
        logger.propagate and logger.parent is not None and _is_heard(logger.parent)
    )


def debug(message: str) -> None:
    if is_debugging():
        _logger().debug(message)
