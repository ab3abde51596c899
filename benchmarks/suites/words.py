"""`fetchonce words` against a Scrapy spider and Chromium's own text, and on a long list."""

import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from benchmarks import lab
from benchmarks.report import Row, tenfold_row
from benchmarks.small_sites import PAGES
from fetchonce.net.browser.installed import find_browser
from fetchonce.words.reading.process import read_page
from fetchonce.words.reading.tokens import words_in

_DJANGO_DOCS = Path("/usr/share/doc/python-django-doc/html")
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

    def row(flags, ours, **details):
        title = f"Words of {len(paths)} pages of {name}, {flags}"
        return Row(title, "s", ours.seconds, {"Scrapy": peer.seconds}, **details)

    with copy_site(folder, source, paths) as site:
        start = f"{site.url}/"
        peer = lab.run_python("-m", "benchmarks.words_spider", start)
        cold = crawl("first", "--render", "never", "--stop-words", "none")
        words = set(query(folder, "SELECT word FROM words"))
        differing = words ^ set(peer.output.split())
        assert not differing, f"{len(differing)} words differ: {sorted(differing)[:20]}"
        (folder / "bare").mkdir()
        floor = lab.run_python("-m", "benchmarks.bare_words", start, folder / "bare")
        reading = lab.run_python("-m", "benchmarks.bare_words", start)
        assert int(floor.output) == int(reading.output) == len(paths)
        note = f"{reading.seconds:.2f} s without keeping anything; the same {len(words):,} words"
        rows = [row("`--render never`", cold, target=8, floor=floor.seconds, note=note)]
        if has_scripts:
            default = crawl("second")
            (rendered,) = query(folder, "SELECT sum(rendered) FROM pages")
            assert rendered, "there is no browser"
            note = f"all have scripts; {rendered} were rendered"
            rows.append(row("default flags", default, target=3, note=note))
    return rows


def python_docs(folder, quick):
    return race("the Python docs", folder, lab.PYTHON_DOCS, docs_pages(quick), has_scripts=True)


def django_docs(folder, quick):
    """A site that nothing was tuned to."""
    paths = lab.doc_pages(_DJANGO_DOCS, "python-django-doc")[:: 40 if quick else 1]
    return race("the Django docs", folder, _DJANGO_DOCS, paths, has_scripts=True)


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
    with lab.serving([sys.executable, "-m", "benchmarks.small_sites", str(port)], port):
        seconds, peak = watched_crawl(folder, hosts, *(["--timeout", "5"] if quick else []))
    pages = query(folder, "SELECT pages FROM sites")
    assert pages == [PAGES * host.startswith(("site", "slow")) for host in hosts]
    note = f"all processes together; {sum(pages):,} pages in {seconds:.0f} s"
    name = f"Memory, words of {count:,} small sites, a third dead or slow"
    return [Row(name, "MB", peak, at_most=500, note=note)]


def ten_times_the_sites(folder, quick):
    count, port, runs = 10 if quick else 300, lab.free_port(), []
    with lab.serving([sys.executable, "-m", "benchmarks.small_sites", str(port)], port):
        for size in (count, 10 * count):
            hosts = [f"site{number}.localhost:{port}" for number in range(size)]
            runs.append(watched_crawl(folder / str(size), hosts, "--max-pages", "2"))
            assert query(folder / str(size), "SELECT sum(pages) FROM sites") == [2 * size]
    return [growth("site", count, *runs)]


def ten_times_the_pages(folder, quick):
    paths, runs = lab.doc_pages(lab.HANDBOOK, "debian-handbook")[: 100 if quick else 3300], []
    for part in (paths[::10], paths):
        own = folder / str(len(part))
        with copy_site(own, lab.HANDBOOK, part) as site:
            runs.append(watched_crawl(own, [site.url], "--max-pages", "0", "--max-depth", "1"))
        assert query(own, "SELECT pages FROM sites") == [len(part) + 1]
    return [growth("page", len(paths) // 10, *runs)]


def growth(item, count, usual, large):
    name = f"Time a {item}, at {10 * count:,} {item}s over that at {count:,}"
    note = f"{large[0]:.1f} s against {usual[0]:.1f}; {large[1]:.0f} MB against {usual[1]:.0f}"
    return tenfold_row(name, usual[0], large[0], note)


def watched_crawl(folder, sites, *flags):
    """Its seconds, and the peak megabytes of all its processes together."""
    folder.mkdir(exist_ok=True)
    (folder / "sites.txt").write_text("\n".join(sites))
    command = [sys.executable, "-m", "fetchonce", "words", "sites.txt", "--render", "never"]
    started, peak = time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        process = psutil.Popen([*command, "--cache", "cache", *flags], cwd=folder, stderr=log)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    return time.perf_counter() - started, peak / 1e6


MEASUREMENTS = [
    *(python_docs, django_docs, handbook, against_chromium),
    *(many_sites, ten_times_the_sites, ten_times_the_pages),
]
