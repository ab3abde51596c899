"""Prints `docs/commands.md`, from the commands' own parsers."""

import argparse

from fetchonce.cli.flags import add_option_flags
from fetchonce.cli.main import COMMANDS, command_parser

INTRODUCTION = """# Command reference

Options follow the command, as in `fetchonce get URL --ttl 7d`. `python -m fetchonce` is the same
program, and `fetchonce COMMAND --help` adds examples. The exit status is 0 when done, 1 when
something failed, 2 for bad usage or a bad input file, and 130 after Ctrl-C.
"""


def spelling(action):
    names = ", ".join(action.option_strings)
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    value = {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)
    return f"`{f'{names} {value}'.strip()}`"


def arguments(parser):
    return {
        spelling(action): action.help.replace("%%", "%").replace("|", r"\|")
        for action in parser._actions
        if action.dest != "help" and action.help not in (None, argparse.SUPPRESS)
    }


def table(rows):
    lines = [f"| {name} | {meaning} |" for name, meaning in rows.items()]
    return "\n".join(["| Argument | Meaning |", "|---|---|", *lines, ""])


def page():
    options = argparse.ArgumentParser()
    add_option_flags(options)
    shared = arguments(options)
    parts = [INTRODUCTION]
    for name, summary in COMMANDS.items():
        rows = arguments(command_parser(name))
        own = {flag: meaning for flag, meaning in rows.items() if shared.get(flag) != meaning}
        taken = [flag.strip("`").split()[0].rstrip(",") for flag in rows if flag not in own]
        parts += [f"## {name}\n", f"{summary}.\n", *([table(own)] if own else [])]
        if len(taken) == len(shared):
            parts.append("It takes all the [shared options](#shared-options).\n")
        elif taken:
            parts.append(f"[Shared options](#shared-options): `{'`, `'.join(taken)}`.\n")
    parts += ["## Shared options\n", "See [options](options.md) for each in full.\n", table(shared)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
