"""`fetchonce words` against a Scrapy spider and Chromium's own text, and on a long list."""

import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing, suppress

import psutil
from playwright.sync_api import sync_playwright

from benchmarks import lab
from benchmarks.report import Row
from benchmarks.small_sites import PAGES
from fetchonce.net.browser.installed import find_browser
from fetchonce.words.reading.process import read_page
from fetchonce.words.reading.tokens import words_in

_LANGUAGES = ("ar-MA", "de-DE", "es-ES", "ja-JP", "ru-RU", "zh-CN")
_TEXTS = """() => {
    const shown = document.title + " " + document.body.innerText;
    const code = [...document.querySelectorAll("script, style")].map(element => {
        element.remove();
        return element.textContent;
    });
    return [shown, code.join(" "), document.documentElement.textContent];
}"""


def copy_site(folder, source, paths):
    """A site of these pages, with a start page that links to them, and all other files."""
    root, pages = folder / "site", set(paths)
    for file in source.rglob("*"):
        path = f"/{file.relative_to(source).as_posix()}"
        if file.is_file() and (path in pages or file.suffix in (".js", ".css")):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / path[1:]).symlink_to(file)
    (root / "start.html").write_text("".join(f'<a href="{path}"></a>' for path in paths))
    return lab.nginx(root, "index start.html; charset utf-8;")


def docs_pages(quick):
    return lab.doc_pages()[:: 40 if quick else 1]


def handbook_pages(quick):
    pages = lab.doc_pages(lab.HANDBOOK, "debian-handbook")
    return [path for path in pages if path[1:6] in _LANGUAGES][:: 40 if quick else 1]


def query(folder, statement):
    with closing(sqlite3.connect(folder / "websites.db")) as database:
        return [value for (value,) in database.execute(statement)]


def race(name, folder, source, paths, *, has_scripts):
    """Whole processes, each with an empty cache."""

    def crawl(cache, *flags):
        return lab.run_python(
            "-m", "fetchonce", "words", start, "--cache", cache, *flags, cwd=folder
        )

    with copy_site(folder, source, paths) as site:
        start = f"{site.url}/"
        peer = lab.run_python("-m", "benchmarks.words_spider", start)
        cold = crawl("first", "--render", "never", "--stop-words", "none")
        words = set(query(folder, "SELECT word FROM words"))
        differing = words ^ set(peer.output.split())
        assert not differing, f"{len(differing)} words differ: {sorted(differing)[:20]}"
        runs = [("`--render never`", cold, 8, f"the same {len(words):,} words")]
        if has_scripts:
            default = crawl("second")
            (rendered,) = query(folder, "SELECT sum(rendered) FROM pages")
            assert rendered, "there is no browser"
            runs.append(
                ("default flags", default, 3, f"all have scripts; {rendered} were rendered")
            )
    return [
        Row(
            f"Words of {len(paths)} pages of {name}, {flags}",
            "s",
            ours.seconds,
            {"Scrapy": peer.seconds},
            target=target,
            note=note,
        )
        for flags, ours, target, note in runs
    ]


def python_docs(folder, quick):
    return race("the Python docs", folder, lab.PYTHON_DOCS, docs_pages(quick), has_scripts=True)


def handbook(folder, quick):
    name = f"the Debian Handbook in {len(_LANGUAGES)} languages"
    return race(name, folder, lab.HANDBOOK, handbook_pages(quick), has_scripts=False)


def against_chromium(folder, quick):
    """Page by page, every occurrence of a word that Chromium shows with the site's styles."""
    rows = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=find_browser()).new_page()
        tab.route("**/*.{png,svg,jpg}", lambda route: route.abort())
        tab.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        for name, source, paths in (
            ("the Python docs", lab.PYTHON_DOCS, docs_pages(quick)[::5]),
            ("the Debian Handbook", lab.HANDBOOK, handbook_pages(quick)[::5]),
        ):
            shown = missed = leaked = 0
            with lab.nginx(source, "charset utf-8;") as site:
                for path in paths:
                    body = tab.goto(site.url + path).body()
                    visible, code, text = tab.evaluate(_TEXTS)
                    page = read_page(body, tab.url, "text/html; charset=utf-8", False, False)
                    ours = Counter(dict(zip(page["words"].split(), page["counts"], strict=True)))
                    theirs, text = Counter(words_in(visible)), text.lower()
                    shown += theirs.total()
                    missed += (theirs - ours).total()
                    leaked += sum(word in ours and word not in text for word in words_in(code))
            note = f"{missed:,} of {shown:,} words on {len(paths)} pages"
            share = 100 * missed / shown
            rows += [
                Row(f"Words of `innerText` missed in {name}", "%", share, at_most=0.1, note=note),
                Row(f"Words taken from scripts or styles in {name}", "", leaked, at_most=0),
            ]
    return rows


def many_sites(folder, quick):
    count, port = 60 if quick else 2000, lab.free_port()
    kinds = [*["site"] * 6, "slow", "silent", "broken"]
    hosts = [f"{kinds[number % len(kinds)]}{number}.localhost:{port}" for number in range(count)]
    (folder / "sites.txt").write_text("\n".join(hosts))
    flags = ["--render", "never", "--cache", "cache", *(["--timeout", "5"] if quick else [])]
    with lab.serving([sys.executable, "-m", "benchmarks.small_sites", str(port)], port):
        started = time.perf_counter()
        command = [sys.executable, "-m", "fetchonce", "words", "sites.txt", *flags]
        with (folder / "log").open("w") as log:
            peak = peak_megabytes(psutil.Popen(command, cwd=folder, stderr=log))
        seconds = time.perf_counter() - started
    pages = query(folder, "SELECT pages FROM sites")
    assert pages == [PAGES * host.startswith(("site", "slow")) for host in hosts]
    note = f"all processes together; {sum(pages):,} pages in {seconds:.0f} s"
    name = f"Memory, words of {count:,} small sites, a third dead or slow"
    return [Row(name, "MB", peak, at_most=500, note=note)]


def peak_megabytes(process):
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    return peak / 1e6


MEASUREMENTS = [python_docs, handbook, against_chromium, many_sites]
