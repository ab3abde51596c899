"""`install()`: the cache behind requests, httpx and aiohttp, wherever the program uses them."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from operator import attrgetter
from threading import RLock
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self, Unpack

from fetchonce import log
from fetchonce.integrations.bridge.terms import Bridge
from fetchonce.integrations.import_hook import ImportHook
from fetchonce.integrations.patches import OLDEST, PATCHES, PATCHES_IF_TOO_OLD, Method, stand_ins

if TYPE_CHECKING:
    from fetchonce.core.options import OptionArguments

_lock = RLock()
_installed: list[Bridge] = []
"""The last one is in force."""
_replaced: dict[tuple[object, str], tuple[Method, Method]] = {}
"""By owner and name: the library's method, and what stands in its place."""


class Installation:
    """One call of `install()`. As a context manager, it puts back what was in force before."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        _remove([self._bridge])


def install(**options: Unpack[OptionArguments]) -> Installation:
    """Cache all that requests, httpx, httpx2 and aiohttp fetch, in every thread.

    It lasts until `uninstall()`, or to the end of a `with` block. A library is not imported for it.
    """
    bridge = Bridge(options, incidental=True)
    with _lock:
        _installed.append(bridge)
        if len(_installed) == 1:
            _hook.start()
    return Installation(bridge)


def uninstall() -> None:
    """Undo every `install()`. If there was none, it does nothing."""
    _remove(list(_installed))


def _remove(bridges: list[Bridge]) -> None:
    with _lock:
        _installed[:] = [bridge for bridge in _installed if bridge not in bridges]
        if not _installed:
            _hook.stop()
            for (owner, name), (original, ours) in list(_replaced.items()):
                # Under another program's patch ours must stay, and hands every call on.
                if vars(owner).get(name) is ours:
                    setattr(owner, name, original)
                    del _replaced[owner, name]
    for bridge in bridges:
        bridge.close()


def _patch(library: ModuleType) -> None:
    # By the module's own name, since `httpx` may be an alias of `httpx2`.
    patches = PATCHES if _is_supported(library.__name__) else PATCHES_IF_TOO_OLD
    for path, replacement in patches[library.__name__].items():
        class_path, _, name = path.rpartition(".")
        with _lock:
            try:
                owner, original = attrgetter(class_path, path)(library)
            except AttributeError:  # Such as in a script's own module of that name.
                continue
            if original is not _replaced.get((owner, name), (None, None))[1]:
                ours = _while_installed(replacement, original)
                _replaced[owner, name] = original, ours
                stand_ins.add(ours)
                setattr(owner, name, ours)


def _is_supported(library: str) -> bool:
    for name, oldest in OLDEST[library].items():
        version = str(getattr(sys.modules.get(name), "__version__", "of no known version"))
        if _numbers(version) < _numbers(oldest):
            log.warn(
                f"{library} is not cached: {name} is {version}, and {oldest} or later is needed"
            )
            return False
    return True


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _while_installed(replacement: Method, original: Method) -> Method:
    def method(*arguments: Any, **named: Any) -> Any:
        for bridge in _installed[-1:]:
            return replacement(bridge, original, *arguments, **named)
        return original(*arguments, **named)

    async def async_method(*arguments: Any, **named: Any) -> Any:
        return await method(*arguments, **named)

    is_async = inspect.iscoroutinefunction(original)
    return functools.wraps(original, updated=())(async_method if is_async else method)


_hook = ImportHook(PATCHES.keys(), _patch)
