"""`fetchonce exec`: runs an unchanged script under `install()`."""

from __future__ import annotations

import argparse
import atexit
import builtins
import os
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from fetchonce.cli.flags import add_option_flags, given_options
from fetchonce.cli.main import DONE, FAILED, INTERRUPTED
from fetchonce.core.errors import UsageError
from fetchonce.core.wording import counted
from fetchonce.integrations.bridge.marks import REFUSED, outcomes
from fetchonce.integrations.bridge.terms import OPTIONS
from fetchonce.integrations.import_hook import ImportHook
from fetchonce.integrations.install import install, uninstall

_EXAMPLES = """\
examples:
  fetchonce exec scrape.py --pages 10
  fetchonce exec --ttl 7d scrape.py
  fetchonce exec --offline -m pytest tests/
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT.py | -m MODULE) [ARGUMENTS]"
    parser.epilog = _EXAMPLES
    parser.set_defaults(hands_on=True)
    parser.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT.py",
        help="the script; all that follows it is the script's own",
    )
    parser.add_argument(
        "-m",
        dest="module",
        nargs=argparse.REMAINDER,
        help="run the module that follows, as python -m does",
    )
    add_option_flags(parser, OPTIONS)


def run(arguments: argparse.Namespace) -> int:
    options = given_options(arguments)
    words = [*(arguments.module or ()), *arguments.script]
    words = words[1:] if words[:1] == ["--"] else words
    if not words:
        raise UsageError("name a script: fetchonce exec SCRIPT.py [ARGUMENTS]")
    program = _script(words[0]) if arguments.module is None else _module(words[0])
    if "cache" in options and "://" not in options["cache"]:  # The script may change its folder.
        options["cache"] = os.path.abspath(os.path.expanduser(options["cache"]))
    _install(options)
    _share_with_script(options)
    sys.argv = words
    # The script's threads and exit handlers may still fetch once its last line has run.
    atexit.register(_finish, os.getpid())
    try:
        program()
    except (Exception, KeyboardInterrupt) as error:
        _show_as_python_does(error)
        return FAILED if isinstance(error, Exception) else INTERRUPTED
    return DONE


def _install(options: dict[str, Any]) -> None:
    """Here, and in the workers of `multiprocessing`, which inherit it only if forked."""

    class Installer:
        def __reduce__(self) -> tuple[object, ...]:
            return _install, (options,)

    def pass_to_workers(spawn: Any) -> None:
        # A worker unpickles this before it imports the script.
        usual = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: usual(name) | {"fetchonce": Installer()}

    install(**options)
    ImportHook(["multiprocessing.spawn"], pass_to_workers).start()


def _script(name: str) -> Callable[[], object]:
    path = os.path.abspath(name)
    loader = SourceFileLoader("__main__", path)
    try:
        source = loader.get_data(path)
    except OSError as error:
        raise UsageError(f"cannot run {name}: {error.strerror}") from None
    _put_first_on_path(os.path.dirname(os.path.realpath(path)))

    def program() -> None:
        # Not `runpy.run_path`, which takes `__main__` away again while threads may still need it.
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
        exec(loader.source_to_code(source, path), vars(main))

    return program


def _module(name: str) -> Callable[[], object]:
    _put_first_on_path(os.getcwd())
    package = name.partition(".")[0]
    if not package or find_spec(package) is None:
        raise UsageError(f"there is no module named {name!r}")
    return lambda: runpy.run_module(name, run_name="__main__", alter_sys=True)


def _put_first_on_path(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _share_with_script(options: dict[str, object]) -> None:
    """So that `--offline` also holds for its own calls of fetchonce, and for its children's."""
    for name in options.keys() & {"cache", "ttl", "offline"}:
        os.environ[f"FETCHONCE_{name.upper()}"] = str(options[name])


def _show_as_python_does(error: BaseException) -> None:
    trace = error.__traceback__
    while trace is not None and (
        trace.tb_frame.f_globals is globals()
        or trace.tb_frame.f_code.co_filename.startswith("<frozen ")
    ):
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def _finish(process: int) -> None:
    uninstall()
    if process != os.getpid():
        return
    hits = outcomes["hit"] + outcomes["stale"] + outcomes["revalidated"]
    line = f"fetchonce: {counted(hits, 'hit')}, {counted(outcomes['miss'], 'miss', 'misses')}"
    for outcome, words in (("bypass", "passed through"), (REFUSED, "not in the cache")):
        if outcomes[outcome]:
            line += f", {outcomes[outcome]:,} {words}"
    with suppress(OSError, ValueError):  # The script may have closed either.
        sys.stdout.flush()
    with suppress(OSError, ValueError):
        print(line, file=sys.__stderr__)
