"""Scripted pages against scrapy-playwright, and the browser's memory over a long run."""

import csv
import json
import re
import statistics

from benchmarks import lab
from benchmarks.report import Row, tenfold_row

_LANGUAGES = ("de-DE", "ja-JP", "ru-RU", "ar-MA", "fr-FR", "zh-CN")
_APP_SHELL = """<!DOCTYPE html><meta charset=utf-8><title>Handbook</title>
<link rel=stylesheet href=/app.css><script src=/jquery.js></script><main></main>
<script>$(() => $.getJSON("/chapters/{number}.json", data => $("main").html(data.html)))</script>
"""
_WATCH_MEMORY = """
import fetchonce, psutil, sys, time
started = time.perf_counter()
site, count, pages = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
urls = (f"{site}/{number % pages}.html?{number}" for number in range(count))
for number, page in enumerate(fetchonce.fetch_many(urls, render=True), 1):
    assert "<main></main>" not in page.text
    if number % (count // 40) == 0:
        own = psutil.Process()
        total = 0
        for process in [own, *own.children(recursive=True)]:
            try:
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
            except psutil.NoSuchProcess:
                pass
        print(total / 1e6, time.perf_counter() - started)
"""


def spread(items, count):
    return items[:: max(1, len(items) // count)][:count]


def write_index(root, paths):
    links = "".join(f'<a href="{path}">page</a> ' for path in paths)
    (root / "start.html").write_text(f"<!DOCTYPE html><title>Start</title>{links}")


def build_app(root, count):
    """The Debian handbook in six languages, as an app whose pages get all their text as JSON."""
    chapters = [
        path for path in lab.doc_pages(lab.HANDBOOK, "debian-handbook") if path[1:6] in _LANGUAGES
    ]
    (root / "chapters").mkdir(parents=True)
    (root / "jquery.js").write_bytes((lab.PYTHON_DOCS / "_static/jquery.js").read_bytes())
    (root / "app.css").write_text("main { max-width: 40em }")
    for number, path in enumerate(spread(chapters, count)):
        body = re.search(r"(?s)<body.*?>(.*)</body>", (lab.HANDBOOK / path[1:]).read_text("utf-8"))[
            1
        ]
        (root / f"chapters/{number}.json").write_text(json.dumps({"html": body}))
        (root / f"{number}.html").write_text(_APP_SHELL.format(number=number))
    write_index(root, [f"/{number}.html" for number in range(count)])


def race(name, root, waits):
    """Whole processes on a cold cache. fetchonce must find every word that a peer does."""
    with lab.nginx(root) as site:
        start = f"{site.url}/start.html"
        flags = ["--render", "always", "--max-depth", 1, "--stop-words", "none", "--cache", "cache"]
        ours = lab.run_python("-m", "fetchonce", "words", start, *flags, cwd=root.parent)
        peers = {e: lab.run_python("-m", "benchmarks.playwright_spider", start, e) for e in waits}
        # Only where `load` is enough does the bare browser do the same job.
        bare = lab.run_python("-m", "benchmarks.bare_browser", start) if "load" in waits else None
    assert not bare or len(bare.output.split()) == (root / "start.html").read_text().count("<a ")
    with (root.parent / "words.csv").open(encoding="utf-8-sig") as file:
        words = {row["word"] for row in csv.DictReader(file, delimiter=";")}
    rows = []
    for until, peer in peers.items():
        theirs = set(peer.output.split())
        assert theirs <= words, f"fetchonce missed {sorted(theirs - words)[:20]}"
        found = "the same" if theirs == words else f"the peer missed {len(words - theirs):,} of"
        rows.append(
            Row(
                name,
                "s",
                ours.seconds,
                {f"scrapy-playwright until `{until}`": peer.seconds},
                target=4,
                floor=bare and bare.seconds,
                note=f"{found} {len(words):,} words",
            )
        )
    return rows


def app(folder, quick):
    count = 12 if quick else 120
    build_app(folder / "site", count)
    # At `load`, the text may not have arrived. The selector is a wait tuned to this very site.
    waits = ["networkidle", "main *, a"]
    return race(f"Words of {count} pages written by scripts", folder / "site", waits)


def python_docs(folder, quick):
    count, root = 8 if quick else 80, folder / "site"
    root.mkdir()
    for entry in lab.PYTHON_DOCS.iterdir():
        (root / entry.name).symlink_to(entry)
    pages = [path for path in lab.doc_pages() if not re.search("index|search", path)]
    write_index(root, spread(pages, count))
    return race(
        f"Words of {count} rendered pages of the Python docs", root, ["networkidle", "load"]
    )


def memory(folder, quick):
    count, pages = (200, 20) if quick else (2000, 200)
    build_app(folder / "site", pages)
    with lab.nginx(folder / "site") as site:
        env = {"FETCHONCE_CACHE": folder / "cache"}
        done = lab.run_python("-c", _WATCH_MEMORY, site.url, count, pages, env=env)
    figures = list(map(float, done.output.split()))
    sizes, times = figures[::2], figures[1::2]
    early, late = statistics.mean(sizes[:20]), statistics.mean(sizes[20:])
    return [
        Row(
            f"Memory with the browser, second half of {count:,} rendered pages",
            "MB",
            late,
            at_most=1.1 * early,
            note=f"first half {early:.0f} MB, peak {max(sizes):.0f} MB; {done.seconds:.0f} s",
        ),
        tenfold_row(
            f"Time a rendered page, at {count:,} pages over that at {count // 10}",
            times[3],
            times[-1],
            note=f"{times[-1]:.1f} s against {times[3]:.1f}",
        ),
    ]


MEASUREMENTS = [app, python_docs, memory]
