"""One Chromium process: starting it, weighing it, and ending it."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress

from fetchonce import log
from fetchonce.core.errors import UsageError
from fetchonce.core.version import VERSION
from fetchonce.extras import needs_extra
from fetchonce.net.browser.devtools import Connection, Crashed
from fetchonce.net.loop_thread import in_thread

with needs_extra("render"):
    import psutil

NO_PROXY = "nowhere.invalid"
"""A proxy whose name never resolves. It cuts the browser itself off from the network."""

_START_SECONDS, _EXIT_SECONDS = 60.0, 5.0
_DISABLED_FEATURES = (
    # With these, each navigation would build a new frame or process.
    *("RenderDocument", "BackForwardCache", "ProactivelySwapBrowsingInstance"),
    # Frames stay in their page's process, where one session sees them all.
    *("IsolateSandboxedIframes", "OriginKeyedProcessesByDefault"),
    # A script that is being parsed on another thread would look like a settled page.
    *("ScriptStreaming", "BackgroundResourceFetch"),
    # It would refuse a local site's own requests, as the browser never saw the page's address.
    "LocalNetworkAccessChecks",
    *("HttpsUpgrades", "Translate", "MediaRouter", "OptimizationHints", "PaintHolding"),
    *("SpareRendererForSitePerProcess", "Prerender2"),
)
_FLAGS = (
    *("--headless", "--remote-debugging-pipe", "--no-first-run", "--no-startup-window"),
    *(f"--proxy-server={NO_PROXY}", f"--host-resolver-rules=MAP {NO_PROXY} ^NOTFOUND"),
    *("--proxy-bypass-list=<-loopback>", "--disable-background-networking"),
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    *("--disable-component-update", "--disable-sync", "--disable-extensions", "--no-pings"),
    *("--disable-default-apps", "--disable-component-extensions-with-background-pages"),
    *("--disable-breakpad", "--disable-field-trial-config", "--disable-hang-monitor"),
    *("--password-store=basic", "--use-mock-keychain", "--mute-audio", "--disable-dev-shm-usage"),
    *("--disable-background-timer-throttling", "--disable-renderer-backgrounding"),
    *("--disable-backgrounding-occluded-windows", "--disable-ipc-flooding-protection"),
    *("--disable-gpu", "--disable-site-isolation-trials", "--block-new-web-contents"),
    "--blink-settings=imagesEnabled=false,lazyLoadEnabled=false,dnsPrefetchingEnabled=false",
    "--hide-scrollbars",  # Else a long page is laid out twice: without one, and then with it.
    # Else the documents of a hundred pages pile up in a tab before they are collected.
    "--js-flags=--optimize-for-size",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
)

_lack_sandbox: set[str] = set()
running: set[Chromium] = set()


class Chromium:
    """It exits when its pipe closes, so it never outlives this process, however that ends."""

    user_agent = ""

    def __init__(self, program: str, *, has_sandbox: bool) -> None:
        self._folder = tempfile.mkdtemp(prefix="fetchonce-browser-")
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        command = [os.path.abspath(program), *_FLAGS, f"--user-data-dir={self._folder}"]
        command += [] if has_sandbox else ["--no-sandbox"]
        (its_input, outgoing), (incoming, its_output) = os.pipe(), os.pipe()
        self.connection = Connection(incoming, outgoing)
        try:
            errors = self._errors.fileno()
            self._process = _spawn(command, self._folder, its_input, its_output, errors)
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise UsageError(f"the browser {program} did not start: {error.strerror}") from error
        finally:
            os.close(its_input)
            os.close(its_output)
        running.add(self)

    @classmethod
    async def start(cls, program: str) -> Chromium:
        is_root = sys.platform != "win32" and os.geteuid() == 0  # Its sandbox refuses root.
        has_sandbox = not is_root and program not in _lack_sandbox
        chromium = cls(program, has_sandbox=has_sandbox)
        try:
            async with asyncio.timeout(_START_SECONDS):
                version = await chromium.connection.root.ask("Browser.getVersion")
        except (Crashed, TimeoutError):
            chromium._errors.seek(0)
            said = chromium._errors.read().decode(errors="replace").strip()
            await chromium.close()
            if has_sandbox and "sandbox" in said.lower():  # As in most containers.
                log.warn("this system does not allow Chromium's sandbox, so pages run without it")
                _lack_sandbox.add(program)
                return await cls.start(program)
            cause = said.splitlines()[-1][:300] if said else "it did not answer as Chromium does"
            raise UsageError(f"the browser {program} did not start: {cause}") from None
        chromium.user_agent = f"{version['userAgent']} fetchonce/{VERSION}"
        return chromium

    async def is_alive(self) -> bool:
        with suppress(Crashed, TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                return bool(await self.connection.root.ask("Browser.getVersion"))
        return False

    async def check_memory(self, max_process_bytes: int) -> int:
        """The bytes that its processes take. One that is past the limit by itself is ended."""
        return await in_thread(lambda: self._weigh(max_process_bytes))

    def _weigh(self, max_process_bytes: int) -> int:
        total = 0
        for process in self.processes():
            with suppress(psutil.Error):
                if (size := _size(process)) > max_process_bytes:
                    process.kill()
                else:
                    total += size
        return total

    def processes(self) -> list[psutil.Process]:
        if self._process.poll() is None:  # Else its id may be another's by now.
            with suppress(psutil.Error):
                main = psutil.Process(self._process.pid)
                return [main, *main.children(recursive=True)]
        return []

    async def close(self) -> None:
        self.connection.end()
        await in_thread(self.kill)

    def kill(self) -> None:
        """Its profile is thrown away, so there is nothing for it to finish."""
        processes = self.processes()
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._errors.close()
        running.discard(self)


def _size(process: psutil.Process) -> int:
    if sys.platform == "linux":  # Only it tells a process's share of the memory in common.
        return process.memory_full_info().pss
    return process.memory_info().rss


def _spawn(
    command: list[str], profile: str, reads: int, writes: int, errors: int
) -> subprocess.Popen[bytes]:
    """In a process group of its own, so that Ctrl-C is for this program to handle."""
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(pipe) for pipe in (reads, writes)]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return subprocess.Popen(
            [*command, f"--remote-debugging-io-pipes={handles[0]},{handles[1]}"],
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
    # Chromium wants the pipes as descriptors 3 and 4, which `Popen` cannot arrange. The shell also
    # removes the profile if this process is killed.
    launcher = 'exec 3<&0 4>&1 </dev/null >&2; "$@"; rm -rf -- "$0"'
    return subprocess.Popen(
        ["/bin/sh", "-c", launcher, profile, *command],
        # Its temporary files go with the profile, by a path short enough for a socket.
        cwd=profile,
        env=os.environ | {"TMPDIR": "."},
        stdin=reads,
        stdout=writes,
        stderr=errors,
        start_new_session=True,
    )
