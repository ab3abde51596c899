"""The browser's life: finding it, replacing it, and leaving nothing of it behind."""

import asyncio
import itertools
import os
import shutil
import signal
import subprocess
import threading
from contextlib import suppress

import psutil
import pytest
from support.processes import command, python, python_line, wait_until

import fetchonce
from fetchonce.net.browser import chromium, pool
from fetchonce.net.browser.installed import find_browser


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def browser_processes():
    return [process for browser in list(chromium.running) for process in browser.processes()]


def numbered(site, count, script=""):
    url = site.page(
        f"fetch('/data').then(() => say('page', location.search.slice(1), ''));{script}"
    )
    return [f"{url}?{number}" for number in range(count)]


def assert_all_rendered(urls):
    pages = fetchonce.fetch_many(urls, render=True)
    assert [f"page-{n}-" in page.text for n, page in enumerate(pages)] == [True] * len(urls)


@pytest.mark.parametrize("kind", ["", "--type=renderer"], ids=["browser", "tabs"])
def test_no_page_is_lost_when_processes_die(site, origin, kind):
    asked, killed = itertools.count(), []

    def data(_):
        if next(asked) == 4:
            for process in browser_processes():
                with suppress(psutil.Error):
                    if kind in " ".join(process.cmdline()):
                        process.kill()
                        killed.append(process)
        return "data"

    origin.route("/data", data)
    assert_all_rendered(numbered(site, 12))
    assert killed
    assert origin.count("/") == 12


def test_a_browser_that_has_grown_is_replaced_and_no_page_is_lost(site, origin, monkeypatch):
    site.render()
    before = set(chromium.running)
    old_processes = browser_processes()

    def data(_):
        if origin.count("/data") == 1:  # This page is under way while its browser retires.
            monkeypatch.setattr(pool, "BASE_BYTES", -(2**40))
            wait_until(lambda: pool.pool_for(find_browser()).current not in before)
            monkeypatch.setattr(pool, "BASE_BYTES", 2**40)
        return "data"

    origin.route("/data", data)
    assert_all_rendered(numbered(site, 8))
    assert origin.count("/data") == 8
    wait_until(lambda: not any(map(is_running, old_processes)))


def test_a_page_that_eats_memory_fails_alone(site, monkeypatch):
    monkeypatch.setattr(pool, "MAX_PAGE_BYTES", 300 * 2**20)
    monkeypatch.setattr(pool, "CHECK_SECONDS", 0.3)
    greedy = site.page("const held = new Uint8Array(4e8).fill(1); while (true);", path="/greedy")
    failure, page = fetchonce.fetch_many(
        [greedy, *numbered(site, 1)], render=True, errors="return", timeout="1h"
    )
    assert isinstance(failure, fetchonce.NetworkError)
    assert f"{greedy}: the page crashed the browser, or took too much memory" == str(failure)
    assert "page-0-" in page.text


def test_memory_levels_off_though_every_page_holds_much(site, monkeypatch):
    """`benchmarks/` does the same for thousands of pages."""
    urls = numbered(site, 40, "window.held = new Uint8Array(2e7).fill(1)")
    sizes = [
        sum(asyncio.run(browser.check_memory(2**40)) for browser in list(chromium.running))
        for number, _ in enumerate(fetchonce.fetch_many(urls, render=True, per_host=2))
        if number in (9, 39)
    ]
    assert sizes[1] - sizes[0] < 30 * 2e7 / 3


def test_cancelled_pages_give_their_tabs_back(site, origin):
    url = site.page("fetch('/begun')")

    async def give_up():
        waiting = asyncio.gather(
            *(
                fetchonce.afetch(f"{url}?{number}", render="#absent", timeout="1h")
                for number in range(pool.MAX_TABS)
            )
        )
        await asyncio.to_thread(wait_until, lambda: origin.count("/begun") == pool.MAX_TABS)
        waiting.cancel()
        await asyncio.wait([waiting])

    asyncio.run(give_up())
    assert "still-working" in site.render("say('still', 'working')")


@pytest.mark.parametrize(
    ("ending", "browser"),
    [(None, "chromium"), (signal.SIGINT, ""), (signal.SIGKILL, ""), (signal.SIGKILL, "chromium")],
)
def test_no_process_or_file_is_left_behind(site, origin, ending, browser, tmp_path):
    may_end = threading.Event()
    origin.route("/data", lambda _: may_end.wait() and "data")
    program = "import fetchonce, sys; fetchonce.fetch(sys.argv[1], render=True, timeout='1h')"
    (scratch := tmp_path / "scratch").mkdir()
    line = python_line(program, *numbered(site, 1))
    variables = os.environ | {"TMPDIR": scratch, "FETCHONCE_BROWSER": browser}
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, env=variables) as user:
        wait_until(lambda: origin.count("/data"))
        started = psutil.Process(user.pid).children(recursive=True)
        user.send_signal(ending) if ending else may_end.set()
    may_end.set()
    assert started
    wait_until(lambda: not any(map(is_running, started)) and not any(scratch.iterdir()))


def test_a_forked_child_has_a_browser_of_its_own(site):
    program = """
        import os, sys, fetchonce
        def show(number):
            print(f"page-{number}-" in fetchonce.fetch(sys.argv[number + 1], render=True).text)
            sys.stdout.flush()
        show(0)
        if not os.fork():
            sys.exit(show(1))
        os.wait()
        show(2)
    """
    assert python(program, *numbered(site, 3)).split() == ["True"] * 3


def test_the_whole_browser_renders_too_and_keeps_to_the_page(site, origin):
    site.page("say('in', 'frame')", path="/frame")
    url = site.page("say('by', 'chromium')", "<iframe src=/frame></iframe>")
    done = command("get", url, "--render", "--browser", "chromium", text=True)
    assert all(word in done.stdout for word in ("by-chromium", "in-frame")), done.stderr
    assert origin.targets == ["/", "/frame"]


@pytest.fixture
def nothing_installed(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    monkeypatch.setattr("fetchonce.net.browser.installed._APPLICATIONS", ())


def program_at(path, source="#!/bin/sh\necho 'libnss3.so is missing' >&2"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    path.chmod(0o755)
    return str(path)


@pytest.mark.usefixtures("nothing_installed")
def test_a_missing_browser_gives_the_install_command(site, origin):
    with pytest.raises(fetchonce.MissingExtra, match="playwright install chromium"):
        site.render()
    assert origin.count() == 0


@pytest.mark.usefixtures("nothing_installed")
def test_the_order_in_which_browsers_are_looked_for(tmp_path, monkeypatch):
    for place in [
        "chromium-1200/chrome-linux64/chrome",
        "chromium_headless_shell-999/chrome-linux/headless_shell",
        "chromium_headless_shell-1200/chrome-headless-shell-linux64/chrome-headless-shell",
        "google-chrome",
        "chromium-headless-shell",
    ]:
        assert program_at(tmp_path / place) == find_browser()
    monkeypatch.setenv("FETCHONCE_BROWSER", named := program_at(tmp_path / "named"))
    assert find_browser() == named
    assert find_browser("google-chrome") == shutil.which("google-chrome")


def test_a_browser_that_is_absent_or_does_not_start_is_explained(site, tmp_path):
    with pytest.raises(fetchonce.UsageError, match=r"browser cannot be '.*absent'"):
        site.render(browser=tmp_path / "absent")
    with pytest.raises(fetchonce.UsageError, match=r"did not start: libnss3\.so is missing"):
        site.render(browser=program_at(tmp_path / "broken"))
