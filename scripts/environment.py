"""Sets up what the scripts need, with nothing but Python: a virtual environment, and programs."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(BIN / "python")


def say(message):
    print(f"scripts: {message}", file=sys.stderr, flush=True)


def call(*command, **details):
    """Run a step of the set-up. Standard output is kept clear for the product's own."""
    if subprocess.call(command, stdout=sys.stderr, stdin=subprocess.DEVNULL, **details):
        sys.exit(f"scripts: this failed: {' '.join(map(str, command))}")


def install(extra=None, group=None):
    """Install the project in `.venv`, unless that was done since `pyproject.toml` last changed."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"fetchonce needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    import tomllib

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    state = hashlib.sha256(f"{project}{ROOT}{extra}{group}".encode()).hexdigest()[:16]
    stamp = VENV / f"installed-{state}"
    if stamp.exists():
        return
    say(f"installing fetchonce{f'[{extra}]' if extra else ''} in .venv")
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    tools = tomllib.loads(project)["dependency-groups"][group] if group else []
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    call(*pip, "--editable", f".[{extra}]" if extra else ".", *tools, cwd=ROOT)
    # pip compiles what it installs, but not an editable project.
    call(PYTHON, "-m", "compileall", "-q", "src", cwd=ROOT)
    stamp.touch()


def install_system(needs):
    """`needs` maps a program's name, or a path, to its packages in Debian and in Homebrew."""
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    missing = [
        packages
        for name, packages in needs.items()
        if not (shutil.which(name) or os.path.isdir(name))
    ]
    if not missing:
        return
    debian, homebrew = ([name for name in names if name] for names in zip(*missing, strict=True))
    if shutil.which("apt-get"):
        say(f"installing with apt-get: {' '.join(debian)}")
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        apt = apt if os.geteuid() == 0 else ["sudo", *apt]
        call(*apt, "update")
        call(*apt, "install", "--yes", "--no-install-recommends", *debian)
    elif shutil.which("brew"):
        for name in homebrew:
            say(f"installing with Homebrew: {name}")
            call("brew", "install", name)
    else:
        sys.exit(f"scripts: install these first (Debian's names): {' '.join(debian)}")


def hand_over(*arguments):
    """End as the environment's Python, so that signals and the exit status are its own."""
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    if os.name == "nt":
        sys.exit(subprocess.call([PYTHON, *arguments]))
    os.execv(PYTHON, [PYTHON, *arguments])
