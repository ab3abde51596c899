"""`python -m benchmarks [SUITE...]`: fetchonce and its peers side by side, on loopback."""

import argparse
import compileall
import json
import os
import pkgutil
import platform
import tempfile
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import fetchonce
from benchmarks import suites
from benchmarks.report import table


def main():
    names = sorted(module.name for module in pkgutil.iter_modules(suites.__path__))
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(names)}")
    parser.add_argument("--only", default="", help="only the measurements with this in their name")
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that it runs")
    parser.add_argument("--json", type=Path, metavar="FOLDER", help="also write SUITE.json here")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(names):
        parser.error(f"unknown suite {unknown.pop()!r}; there are: {', '.join(names)}")
    for name in list(os.environ):
        if name.startswith("FETCHONCE_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    # Else Scrapy and Crawlee leave loopback, to download the public suffix list.
    os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""

    # As pip did for the peers.
    compileall.compile_dir(Path(fetchonce.__file__).parent, quiet=1)
    print(f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores")
    for name in arguments.suites or names:
        rows = []
        for measure in import_module(f"benchmarks.suites.{name}").MEASUREMENTS:
            if arguments.only in measure.__name__:
                with tempfile.TemporaryDirectory(prefix="fetchonce-bench-") as folder:
                    rows += measure(Path(folder), arguments.quick)
        print(f"\n## {name}\n\n{table(rows)}", flush=True)
        if arguments.json:
            arguments.json.mkdir(parents=True, exist_ok=True)
            text = json.dumps([asdict(row) for row in rows], indent=1, ensure_ascii=False)
            (arguments.json / f"{name}.json").write_text(text + "\n", encoding="utf-8")


main()
