"""Finding the Chromium that is installed."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from fetchonce.core.errors import MissingExtra, UsageError
from fetchonce.extras import needs_extra

# The headless shell comes first, since it starts and loads pages faster than the whole browser.
_SHELLS = ("chromium-headless-shell", "chrome-headless-shell", "headless_shell")
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_APPLICATIONS = (
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "${ProgramFiles}/Google/Chrome/Application/chrome.exe",
    "${LocalAppData}/Google/Chrome/Application/chrome.exe",
    "${ProgramFiles(x86)}/Microsoft/Edge/Application/msedge.exe",
)


def find_browser(setting: str | None = None) -> str:
    """The program to render with. Raises `MissingExtra` if it, or the extra, is not installed."""
    with needs_extra("render"):
        import psutil  # noqa: F401

    if named := setting or os.environ.get("FETCHONCE_BROWSER"):
        if found := shutil.which(os.path.expanduser(named)):
            return found
        spelled = "browser" if setting else "FETCHONCE_BROWSER"
        raise UsageError(f"{spelled} cannot be {named!r}: give the path of Chromium's program")
    if found := next(filter(None, map(shutil.which, _candidates())), None):
        return found
    raise MissingExtra(
        "rendering needs Chromium, and none was found. Run: pip install playwright && "
        "playwright install chromium (on Debian: apt-get install chromium-headless-shell), "
        "or set FETCHONCE_BROWSER to its path"
    )


def _candidates() -> Iterator[str]:
    yield from _SHELLS
    yield from _BROWSERS
    for build in ("chromium_headless_shell", "chromium"):
        folders = _playwright_folder().glob(f"{build}-[0-9]*/*/")
        # Revisions are numbers, so of two names the longer is the newer.
        for folder in sorted(folders, key=lambda path: (len(path.parent.name), path), reverse=True):
            yield from (str(folder / name) for name in (*_SHELLS, "chrome", "chrome.exe"))
            yield from map(str, [*folder.glob("*shell.exe"), *folder.glob("*.app/*/MacOS/*")])
    yield from map(os.path.expandvars, _APPLICATIONS)


def _playwright_folder() -> Path:
    if moved := os.environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return Path(moved)
    from platformdirs import user_cache_path, user_data_path

    base = user_data_path() if sys.platform == "win32" else user_cache_path()
    return base / "ms-playwright"
