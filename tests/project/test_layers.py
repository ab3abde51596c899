"""Imports point down the layers, and the light paths stay light."""

import ast
from pathlib import Path

import pytest
from support.processes import python

import fetchonce

SOURCE = Path(fetchonce.__file__).parent
LAYERS = [
    {"log", "extras", "terminal", "core"},
    {"store"},
    {"net"},
    {"client"},
    {"pipeline", "words", "integrations", "fetcher"},
    {"cluster"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
INPUT_AND_OUTPUT = {"asyncio", "pycurl", "socket", "sqlite3", "subprocess", "threading", "time"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_down():
    wrong = []
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for package, *inside in imports(path):
            if package == "fetchonce":
                other = inside[0] if inside and inside[0] in HEIGHT else "__init__"
                is_beside = HEIGHT[other] == HEIGHT[own] and other != own and HEIGHT[own] == 4
                if HEIGHT[other] > HEIGHT[own] or is_beside:
                    wrong.append(f"{path.relative_to(SOURCE)} imports {other}")
    assert wrong == []


def test_the_core_has_no_input_output_or_clock():
    used = {name[0] for path in (SOURCE / "core").glob("*.py") for name in imports(path)}
    assert used.isdisjoint(INPUT_AND_OUTPUT)


def test_nothing_is_unpickled():
    used = {name[0] for path in SOURCE.rglob("*.py") for name in imports(path)}
    assert used.isdisjoint({"pickle", "marshal", "shelve"})


def loaded_by(code, *arguments):
    program = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return set(python(program, *arguments).split())


def test_importing_loads_almost_nothing(cache):
    assert loaded_by("import fetchonce") == {
        "fetchonce",
        "fetchonce.core",
        "fetchonce.core.version",
    }
    assert not cache.exists()


@pytest.mark.parametrize("call", ["fetch(sys.argv[1])", "fetch_many(sys.argv[1:]).__next__()"])
def test_a_hit_does_not_load_the_network_stack(origin, call):
    fetchonce.fetch(origin.url())
    loaded = loaded_by(f"import fetchonce; assert fetchonce.{call}.from_cache", origin.url())
    assert loaded.isdisjoint({"pycurl", "asyncio", "ssl", "logging", "fetchonce.net"})


def test_the_public_names():
    errors = {n for n, value in vars(fetchonce.core.errors).items() if isinstance(value, type)}
    assert set(fetchonce.__all__) - errors == {
        *("fetch", "afetch", "fetch_many", "download", "install", "uninstall", "fetcher"),
        *("Client", "AsyncClient", "Response", "Download", "Headers", "HttpRules", "__version__"),
    }
    assert all(issubclass(getattr(fetchonce, name), fetchonce.Error) for name in errors)
    assert all(getattr(fetchonce, name) is not None for name in fetchonce.__all__)
