"""The entry point: finds the command, runs it, and turns errors into messages and exit statuses."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from fetchonce.core.errors import Error, MissingExtra, UsageError
from fetchonce.core.version import VERSION
from fetchonce.core.wording import closest
from fetchonce.terminal import printable

DONE, FAILED, BAD_USAGE, INTERRUPTED = 0, 1, 2, 130

# A command's module has `add_arguments(parser)` and `run(arguments) -> exit status`. It is named
# after the command, with `_` added to one that is a Python keyword.
COMMANDS = {
    "get": "Fetch URLs, to standard output or a file",
    "run": "Run a download pipeline",
    "words": "Gather the words of a list of sites",
    "exec": "Run an unchanged Python script with its requests cached",
    "worker": "Serve `run` and `words` that were started with --cluster",
    "ls": "List what is stored",
    "show": "Show a stored response",
    "why": "Say what a fetch would do, and why, without the network",
    "diff": "Show what changed between a URL's last two versions",
    "rm": "Remove stored responses",
    "gc": "Collect garbage now, and verify checksums",
    "stats": "Show the cache's size, by host and by age",
    "export": "Write stored responses to a WARC or HAR file",
    "import": "Fill the cache from a WARC or HAR file",
    "demo": "Take a tour of under a minute, with no network",
    "shell": "Try the cache interactively",
    "completion": "Print a completion script for bash, zsh or fish",
}


def command_parser(name: str) -> argparse.ArgumentParser:
    from keyword import iskeyword

    module = import_module(f"fetchonce.cli.{name}" + "_" * iskeyword(name))
    parser = argparse.ArgumentParser(
        f"fetchonce {name}",
        description=COMMANDS[name] + ".",
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    return parser


class _Formatter(argparse.HelpFormatter):
    """Wraps prose, and leaves an epilog of examples as it is written."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if "\n" in text else super()._fill_text(text, width, indent)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # The shell has closed it.
            setattr(sys, stream, open(os.devnull, "r+"))  # noqa: SIM115
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name == "help":
        name, rest = [*rest, "--help"][0], ["--help"]
    try:
        status = _dispatch(name, rest)
        sys.stdout.flush()
        return status
    except Error as error:
        report(error)
        return BAD_USAGE if isinstance(error, UsageError | MissingExtra) else FAILED
    except KeyboardInterrupt:
        print("fetchonce: interrupted", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        # Python would flush standard output again at exit, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # As under `| head`: the reader has all it wants.
            return DONE
        report(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        return FAILED


def _dispatch(name: str, rest: list[str]) -> int:
    if name in COMMANDS:
        from fetchonce.cli.flags import with_bare_flags_closed

        parser = command_parser(name)
        # Flags may stand between URLs, unless the command hands the rest on to a script.
        hands_on = parser.get_default("hands_on")
        parse = parser.parse_args if hands_on else parser.parse_intermixed_args
        arguments = parse(with_bare_flags_closed(rest, hands_on=bool(hands_on)))
        return int(arguments.run(arguments))
    if name in ("--version", "-V"):
        print(f"fetchonce {VERSION}")
    elif name in ("--help", "-h"):
        print(_overview())
    else:
        raise UsageError(_unknown_command(name))
    return DONE


def report(problem: object) -> None:
    print("fetchonce: " + printable(str(problem), keep="\n"), file=sys.stderr)


def _overview() -> str:
    commands = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: fetchonce COMMAND [ARGUMENTS]\n\n"
        "Fetch a URL once. Every later run gets it from the cache.\n\n"
        f"commands:\n{commands}\n\n"
        "options:\n  -h, --help  Show this, or after a command, that command's options\n"
        "  --version   Show the version"
    )


def _unknown_command(name: str) -> str:
    if "://" in name:
        return "a command comes first: fetchonce get URL"
    if name.startswith("-"):
        return f"options follow the command, as in: fetchonce get URL {name.partition('=')[0]} ..."
    meant = closest(name, COMMANDS)
    return f"unknown command {name!r}; " + (
        f"did you mean {meant!r}?" if meant else "see fetchonce --help"
    )
