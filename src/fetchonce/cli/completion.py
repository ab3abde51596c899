"""`fetchonce completion`: a script for bash, zsh or fish, made from the commands' own parsers."""

from __future__ import annotations

import argparse
import re
from dataclasses import dataclass
from shlex import quote

from fetchonce.cli.main import COMMANDS, DONE, command_parser

_EXAMPLES = """to turn it on:
  bash   in ~/.bashrc:   eval "$(fetchonce completion bash)"
  zsh    in ~/.zshrc:    eval "$(fetchonce completion zsh)"     (after compinit)
  fish   fetchonce completion fish > ~/.config/fish/completions/fetchonce.fish"""

_PATH_METAVAR = r"FILE|PATH|FOLDER|DIR|WHERE|CONFIG|INPUT|PREFIX|SCRIPT"
_OWN_FLAGS = {"--help": "Show the commands", "--version": "Show the version"}


@dataclass
class _Argument:
    flags: list[str]
    """Empty for a positional one."""
    about: str
    takes_value: bool
    needs_value: bool
    is_path: bool
    choices: list[str]


Commands = dict[str, list[_Argument]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument("shell", choices=list(_SCRIPTS), help="the shell to write it for")


def run(arguments: argparse.Namespace) -> int:
    commands = {name: _arguments_of(command_parser(name)) for name in COMMANDS}
    print("\n".join(_SCRIPTS[arguments.shell](commands)))
    return DONE


def _arguments_of(parser: argparse.ArgumentParser) -> list[_Argument]:
    return [
        _Argument(
            list(action.option_strings),
            " ".join((action.help or "").replace("%%", "%").split()),
            takes_value=action.nargs != 0,
            needs_value=action.nargs not in (0, "?"),
            is_path=re.search(_PATH_METAVAR, str(action.metavar)) is not None,
            choices=[str(choice) for choice in action.choices or ()],
        )
        for action in parser._actions
        if action.help != argparse.SUPPRESS
    ]


def _bash(commands: Commands) -> list[str]:
    def offer(arguments: list[_Argument]) -> str:
        if any(argument.is_path for argument in arguments):
            return "files=1"
        return f"words={quote(' '.join(word for a in arguments for word in a.choices))}"

    values, flags, positionals = [], [], []
    for name, arguments in commands.items():
        for argument in arguments:
            if argument.flags and argument.needs_value:
                pattern = "|".join(f"'{name} {flag}'" for flag in argument.flags)
                values.append(f"    {pattern}) {offer([argument])} ;;")
        names = " ".join(flag for argument in arguments for flag in argument.flags)
        flags.append(f"      '{name} -'*) words={quote(names)} ;;")
        positionals.append(f"      '{name} '*) {offer([a for a in arguments if not a.flags])} ;;")
    return [
        "_fetchonce() {",
        '  local word="${COMP_WORDS[COMP_CWORD]}" before="${COMP_WORDS[COMP_CWORD-1]}"',
        '  local command="${COMP_WORDS[1]}" words= files= match',
        "  # Bash splits --flag=value into three words.",
        "  [[ $word == = ]] && word=",
        '  [[ $before == = ]] && before="${COMP_WORDS[COMP_CWORD-2]}"',
        "  ((COMP_CWORD == 1)) && command=help",
        '  case "$command $before" in',
        *values,
        '    *) case "$command $word" in',
        f"      'help '*) words={quote(' '.join([*commands, *_OWN_FLAGS]))} ;;",
        *flags,
        *positionals,
        "    esac ;;",
        "  esac",
        '  COMPREPLY=($(compgen -W "$words" -- "$word"))',
        "  if [[ $files ]]; then",
        '    while IFS= read -r match; do COMPREPLY+=("$match"); done < <(compgen -f -- "$word")',
        "  fi",
        "}",
        "complete -o filenames -F _fetchonce fetchonce",
    ]


def _zsh(commands: Commands) -> list[str]:
    def specifications(argument: _Argument) -> list[str]:
        action = f"({' '.join(argument.choices)})" if argument.choices else " "
        value = f"value:{'_files' if argument.is_path else action}"
        if not argument.flags:
            return [f"*:{value}"]
        about = re.sub(r"[\\\[\]:]", r"\\\g<0>", argument.about)
        if not argument.takes_value:
            return [f"*{flag}[{about}]" for flag in argument.flags]
        colons = ":" if argument.needs_value else "::"
        flags = [f"{flag}=" if flag.startswith("--") else flag for flag in argument.flags]
        return [f"*{flag}[{about}]{colons}{value}" for flag in flags]

    cases = []
    for name, arguments in commands.items():
        # Of several positional arguments, the first that has anything to offer stands for all.
        positional = [a for a in arguments if not a.flags and (a.is_path or a.choices)][:1]
        listed = [a for a in arguments if a.flags] + (positional or [_ANY_TEXT])
        words = [quote(text) for argument in listed for text in specifications(argument)]
        cases.append(f"    {name}) _arguments \\\n      " + " \\\n      ".join(words) + " ;;")
    summaries = " ".join(
        quote(f"{name}:{about}") for name, about in (COMMANDS | _OWN_FLAGS).items()
    )
    return [
        "#compdef fetchonce",
        "_fetchonce() {",
        f"  local -a summaries=({summaries})",
        "  if ((CURRENT == 2)) || [[ $words[2] == help ]]; then",
        "    _describe command summaries",
        "    return",
        "  fi",
        "  shift words",
        "  ((CURRENT--))",
        "  case $words[1] in",
        *cases,
        "  esac",
        "}",
        "# As a file in $fpath, this is the function's first call.",
        'if [[ $funcstack[1] == _fetchonce ]]; then _fetchonce "$@"',
        "else compdef _fetchonce fetchonce; fi",
    ]


def _fish(commands: Commands) -> list[str]:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"[\\']", r"\\\g<0>", text) + "'"

    first = "complete -c fetchonce -n 'test (count (commandline -opc)) = 1'"
    lines = [
        "function __fetchonce_command_is",
        "    set -l words (commandline -opc)",
        '    test "$words[2]" = $argv[1]',
        "end",
        "complete -c fetchonce -f",
        *(f"{first} -a {name} -d {quoted(about)}" for name, about in COMMANDS.items()),
        *(f"{first} -l {flag[2:]} -d {quoted(about)}" for flag, about in _OWN_FLAGS.items()),
    ]
    for name, arguments in commands.items():
        for argument in arguments:
            parts = [f"complete -c fetchonce -n '__fetchonce_command_is {name}'"]
            for flag in argument.flags:
                kind = "l" if flag.startswith("--") else "s" if len(flag) == 2 else "o"
                parts.append(f"-{kind} {flag.lstrip('-')}")
            parts += ["-r"] * bool(argument.flags and argument.needs_value)
            parts += ["-F"] if argument.is_path else ["-f"] * bool(argument.flags)
            parts += [f"-a {quoted(' '.join(argument.choices))}"] * bool(argument.choices)
            if len(parts) > 1:
                lines.append(" ".join([*parts, f"-d {quoted(argument.about)}"]))
    return lines


_ANY_TEXT = _Argument([], "", takes_value=True, needs_value=True, is_path=False, choices=[])
_SCRIPTS = {"bash": _bash, "zsh": _zsh, "fish": _fish}
