"""The scripts, each in its real shell."""

import os
import re
import subprocess

import pytest
from support.processes import command

from fetchonce.cli.main import COMMANDS, command_parser

BASH = """
source "$1"; read -ra COMP_WORDS <<< "$2"; [[ $2 == *" " ]] && COMP_WORDS+=("")
COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _fetchonce; printf '%s\\n' "${COMPREPLY[@]}"
"""
# zsh completes only in its line editor. Here it prints each match for a Tab, and then ends.
ZSHRC = """
autoload -U compinit; compinit -u -D; source "$SCRIPT"
compadd() {
  if (($@[(I)-[OAD]] == 0)); then
    local -a found; builtin compadd -O found "$@"; print -rl -- "<<"${^found}">>" >> $SCRIPT.out
  fi
  builtin compadd "$@"
}
bindkey -e; bindkey '^I' complete-word; unsetopt auto_list; PS1=ready
"""
TYPIST = """
zmodload zsh/zpty; zpty shell zsh -d -i
zpty -r shell output '*ready*2004h*'; zpty -w shell "$1"; zpty -r shell > /dev/null; true
"""


def in_bash(script, line):
    return subprocess.check_output(["bash", "-c", BASH, "-", script, line], text=True).splitlines()


def in_fish(script, line):
    fish = ["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, line]
    return [row.partition("\t")[0] for row in subprocess.check_output(fish, text=True).splitlines()]


def in_zsh(script, line):
    (script.parent / ".zshrc").write_text(ZSHRC)
    matches = script.with_suffix(".out")
    matches.write_text("")
    env = os.environ | {"ZDOTDIR": str(script.parent), "SCRIPT": str(script), "TERM": "xterm"}
    typist = ["zsh", "-fc", TYPIST, "-", f"{line}\t\x15exit"]
    subprocess.run(typist, env=env, check=True, timeout=30)
    return [match.replace("\\", "") for match in re.findall("<<(.*?)>>", matches.read_text())]


@pytest.fixture(scope="module", params=[in_bash, in_zsh, in_fish])
def script(request, tmp_path_factory):
    shell = request.param.__name__.removeprefix("in_")
    path = tmp_path_factory.mktemp(shell) / "script"
    path.write_bytes(command("completion", shell, check=True).stdout)
    return request.param, path


@pytest.fixture
def complete(script, tmp_path, monkeypatch):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "my job.json").touch()
    monkeypatch.chdir(folder)
    in_shell, path = script
    return lambda line: {match for match in in_shell(path, f"fetchonce {line}") if match}


def test_commands(complete):
    assert complete("") >= set(COMMANDS)
    assert complete("sh") == {"shell", "show"}


@pytest.mark.parametrize("name", ["get", "words", "import"])
def test_every_flag_of_a_command(complete, name):
    flags = {flag for action in command_parser(name)._actions for flag in action.option_strings}
    assert complete(f"{name} --") == {flag for flag in flags if flag.startswith("--")}


def test_files_only_where_a_file_is_wanted(complete):
    assert complete("run m") == complete("get -o m") == {"my job.json"}
    assert complete("get m") == complete("run --ttl m") == set()


def test_choices(complete):
    assert complete("completion ") - {"-h", "--help"} == {"bash", "zsh", "fish"}


def test_another_shell_is_refused():
    done = command("completion", "csh", text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "fish" in done.stderr
