"""Running the command, and Python programs, as their users do."""

import subprocess
import sys
import textwrap
import time

COMMAND = [sys.executable, "-m", "fetchonce"]


def command(*arguments, **details):
    """Run `fetchonce`. Its output is bytes unless `text=True`."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **details)


def python_line(source, *arguments):
    return [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]


def python(source, *arguments, **details):
    """Run a program that must succeed. Gives its standard output."""
    done = subprocess.run(
        python_line(source, *arguments), capture_output=True, text=True, **details
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
