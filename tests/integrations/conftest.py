import asyncio
import inspect

import pytest
from support.libraries import EVERY_WAY, TOOLS, new_tool

import fetchonce


@pytest.fixture(params=TOOLS)
def tool(request):
    """Each library's cached client."""
    return new_tool(request.param)


@pytest.fixture(params=EVERY_WAY, ids="/".join)
def any_way(request):
    """Each library, in each way of putting the cache behind it."""
    return new_tool(*request.param)


@pytest.fixture(autouse=True)
def uninstalled():
    yield
    fetchonce.uninstall()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs tests that are coroutines."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    asyncio.run(
        test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
    )
    return True
