"""The `fetchonce` logger, without loading `logging` for a program that never logs."""

from __future__ import annotations

import sys


def warn(message: str) -> None:
    import logging

    logging.getLogger("fetchonce").warning(message)


def is_debugging() -> bool:
    # Nobody can have turned debugging on without importing the module.
    get_logger = getattr(sys.modules.get("logging"), "getLogger", None)
    return get_logger is not None and bool(get_logger("fetchonce").isEnabledFor(10))


def debug(message: str) -> None:
    if is_debugging():
        sys.modules["logging"].getLogger("fetchonce").debug(message)
