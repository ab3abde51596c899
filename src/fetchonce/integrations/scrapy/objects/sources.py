"""The project's own source, as syntax trees, so that comments and layout do not count."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})

# What parses pages for every spider, whether it imports them or not.
_ALWAYS_USED = ("scrapy", "parsel", "lxml", "cssselect", "w3lib", "fetchonce")


class Sources:
    """Tells the project's modules from libraries, and hashes what a module depends on."""

    def __init__(self, spider_module: str) -> None:
        self._own_package = spider_module.partition(".")[0]
        self._is_own: dict[str, bool] = {}
        self._scanned: dict[str, tuple[str, set[str]]] = {}

    def is_own(self, module: object) -> bool:
        """Whether the module of this name is the project's. The spider's package always is."""
        if not isinstance(module, str):
            return False
        package = module.partition(".")[0]
        if package not in self._is_own:
            self._is_own[package] = package not in _ALWAYS_USED and (
                package in (self._own_package, "__main__") or _is_uninstalled(package)
            )
        return self._is_own[package]

    def digest(self, modules: set[str]) -> str:
        """It covers these modules, those that they import, and the versions of the libraries."""
        found: dict[str, str] = {}
        waiting = [*modules, *_ALWAYS_USED]
        while waiting:
            name = waiting.pop()
            name = name if self.is_own(name) else name.partition(".")[0]
            if name not in found:
                if name not in self._scanned:
                    self._scanned[name] = (
                        _scan(name) if self.is_own(name) else (_release(name), set())
                    )
                found[name], imported = self._scanned[name]
                waiting += imported
        return sha256(repr((sys.version_info[:2], sorted(found.items()))).encode()).hexdigest()


def _find(name: str) -> ModuleSpec | None:
    """Where a module is, without importing it or its packages."""
    if (module := sys.modules.get(name)) is not None:
        # A script has a file, but no spec.
        file = getattr(module, "__file__", None)
        return getattr(module, "__spec__", None) or ModuleSpec(name, None, origin=file)
    parent, _, last = name.rpartition(".")
    if not parent:
        return PathFinder.find_spec(name)
    above = _find(parent)
    folders = above and above.submodule_search_locations
    return PathFinder.find_spec(last, list(folders)) if folders else None


def _place_of(package: str) -> Path | None:
    """The file or folder of a top-level module that is not Python's own."""
    spec = None if package in sys.stdlib_module_names else _find(package)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(place) if place else None


def _is_uninstalled(package: str) -> bool:
    place = _place_of(package)
    return place is not None and INSTALL_FOLDERS.isdisjoint(place.parts)


def _release(package: str) -> str:
    """What changes when a library is upgraded, and is the same on every machine."""
    if package in _ALWAYS_USED:
        return str(getattr(import_module(package), "__version__", ""))
    place = _place_of(package)
    if place is None:
        return ""
    # A distribution's name need not be its package's, and looking that up takes long.
    files = [place] if place.is_file() else place.glob("*.py")
    releases = [folder.name for folder in place.parent.glob(f"{package}-*.dist-info")]
    return repr(releases or sorted(file.stat().st_size for file in files))


def _scan(name: str) -> tuple[str, set[str]]:
    """A module's hash, and the names that it may import. With no source, as in a notebook, none."""
    spec = _find(name)
    if spec is None or spec.origin is None:
        return "", set()
    try:
        tree = ast.parse(Path(spec.origin).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return "", set()
    is_package = spec.submodule_search_locations is not None
    package = name if is_package else name.rpartition(".")[0]
    return sha256(ast.dump(tree).encode()).hexdigest(), set(_imports(tree, package))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names)
