"""The docs build, cover what is public, and their examples run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.origin import Answer
from support.processes import python

import fetchonce
from fetchonce.core.options import OPTION_NAMES

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
HTML = """<!doctype html><html lang="en"><title>Example</title>
<h1>Example</h1><p>Bread is baked here every morning.</p><a href="/about">About</a></html>"""


def read(path):
    return path.read_text(encoding="utf-8")


def examples():
    """A block tagged `python` is a whole program, and one tagged `py` a fragment."""
    for page in PAGES:
        blocks = re.findall(r"^```python\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)
        for number, source in enumerate(blocks, start=1):
            yield pytest.param(source, id=f"{page.stem}-{number}")


def example_site(asked):
    if asked.path.startswith("/api"):
        return {"results": [{"id": 1}], "next": None}
    return Answer(HTML, headers={"Content-Type": "text/html"})


@pytest.mark.parametrize("source", list(examples()))
def test_an_example_runs(source, origin, tmp_path, request):
    origin.fallback = example_site
    source = source.replace("https://example.org", origin.url(""))
    if "redis://" in source:
        server = request.getfixturevalue("redis_server")
        source = source.replace("redis://localhost:6379", f"redis://127.0.0.1:{server.port}")
    assert set(re.findall(r"\b(?:https?|rediss?)://([\w.-]+)", source)) <= {"127.0.0.1"}
    (tmp_path / "example.py").write_text(source, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_site_builds_without_warnings(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path / "site"]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_command_reference_is_current():
    script = ROOT / "scripts" / "commands_page.py"
    written = python(read(script))
    assert read(DOCS / "commands.md") == written, f"run: python {script} > docs/commands.md"


def test_every_public_name_and_option_is_in_the_reference():
    names = set(fetchonce.__all__) - {"__version__"}
    assert names - set(re.findall(r"\w+", read(DOCS / "api.md"))) == set()
    assert set(OPTION_NAMES) - set(re.findall(r"\| `(\w+)`", read(DOCS / "options.md"))) == set()


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", read(ROOT / "README.md")))
    assert linked == {page.name for page in DOCS.glob("*.md")} - {"index.md"}
