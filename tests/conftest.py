import os
import signal
import time

import pytest
from support.origin import Origin

# Else Scrapy and Crawlee leave loopback, to download the public suffix list.
os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
# A shell's background job ignores Ctrl-C, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The cache folder of every test, and of the processes that it starts."""
    for name in list(os.environ):
        if name.startswith("FETCHONCE_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    folder = tmp_path / "cache"
    monkeypatch.setenv("FETCHONCE_CACHE", str(folder))
    return folder


@pytest.fixture
def new_origin():
    started = []

    def start(tls=None):
        started.append(Origin(tls))
        return started[-1]

    yield start
    for origin in started:
        origin.stop()


@pytest.fixture
def origin(new_origin):
    return new_origin()


class Clock:
    """Moves `time.time()` in this process."""

    def __init__(self):
        self._real = time.time
        self._offset = 0.0

    def now(self):
        return self._real() + self._offset

    def advance(self, seconds):
        self._offset += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "time", clock.now)
    return clock


_skipped = []


def pytest_runtest_logreport(report):
    if report.skipped:
        _skipped.append(report.nodeid)


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish(session):
    if _skipped and os.environ.get("CI"):
        print("\nNo test may be skipped in CI:", *_skipped, sep="\n  ")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
