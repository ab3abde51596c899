"""`fetchonce words`, and the files that it leaves."""

import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from support.origin import HANG_UP, Answer
from support.processes import COMMAND, command, wait_until
from support.websites import html, page, word

QUICK = ["--render", "never", "--retries", "0"]


def rows(path, query):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(query).fetchall()


def files(folder):
    return {
        path.name: list(sqlite3.connect(path).iterdump())
        if path.suffix == ".db"
        else path.read_bytes()
        for path in folder.iterdir()
    }


def test_the_files(new_site, dead_url, tmp_path):
    bakery = new_site({"/": page("Brot Äpfel brot", "/a"), "/a": page("=cmd|zimt")}).home
    mill = new_site({"/": page("Mehl Brot")}).home
    listed = [
        (17, 4, bakery),
        (5, 4, bakery),
        (9, 6, mill),
        (2, 7, mill),
        (8, 8, dead_url),
        (1, 9, "-"),
    ]
    lines = ['"id";"company_id";"website"', *(f'{a};{b};"{c}"' for a, b, c in listed)]
    (tmp_path / "sites.csv").write_text("\n".join(lines))
    database = tmp_path / "out" / "sites.db"
    for _ in range(2):
        arguments = ["sites.csv", "-o", "out/export_", "-db", database, *QUICK]
        done = command("words", *arguments, cwd=tmp_path, text=True)
        assert done.returncode == 0, done.stderr
        rows(database, "CREATE TABLE IF NOT EXISTS mine AS SELECT 1")
    assert "line 3" in done.stderr
    assert "line 7" in done.stderr
    assert "6 sites: 3 done, 1 unreachable, 1 skipped, 1 bad row" in done.stderr

    expected = [("brot", 17, 2), ("brot", 9, 1), ("brot", 2, 1), ("cmd", 17, 1)]
    expected += [("mehl", 9, 1), ("mehl", 2, 1), ("zimt", 17, 1), ("äpfel", 17, 1)]
    numbered = [(number, *row) for number, row in enumerate(expected, 1)]
    written = files(tmp_path / "out")
    assert len(written) == 4
    assert written["export_words.csv"].decode() == '"id";"word"\n' + "".join(
        f'{number};"{text}"\n' for number, text, _, _ in numbered
    )
    assert written["export_words_websites.csv"].decode() == '"word_id";"website_id"\n' + "".join(
        f'{number};"{site}"\n' for number, _, site, _ in numbered
    )
    assert rows(database, "SELECT id, word, website_id, count FROM words") == numbered
    assert rows(database, "SELECT * FROM websites") == sorted(listed)
    assert rows(database, "SELECT url, status FROM pages WHERE website_id = 17") == [
        (bakery, 200),
        (f"{bakery}a", 200),
    ]
    assert rows(database, "SELECT outcome FROM sites WHERE website_id = 8") == [("unreachable",)]
    assert rows(database, "SELECT * FROM mine") == [(1,)]


def test_the_exit_status_is_1_if_no_site_could_be_read(new_site, dead_url, tmp_path):
    blocked = new_site({"/robots.txt": Answer("User-agent: *\nDisallow: /")})
    done = command("words", dead_url, "-", *QUICK, cwd=tmp_path, text=True, input=blocked.home)
    assert done.returncode == 1
    assert "1 blocked by robots.txt, 1 unreachable" in done.stderr
    assert (tmp_path / "words.csv").read_text() == '"id";"word"\n'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "cannot read absent.csv"),
        (["empty.csv"], "no site to crawl"),
        (["words.csv"], "would be overwritten"),
        (["words.csv", "-o", "x", "-db", "theirs.db"], "other columns"),
        (["words.csv", "-o", "x", "-db", "empty.csv"], "not a database"),
        (["words.csv", "-o", "empty.csv/"], "cannot make the folder"),
        (["words.csv", "--max-pages", "many"], "--max-pages cannot be"),
    ],
)
def test_bad_usage_is_refused_before_the_crawl(arguments, message, origin, tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "words.csv").write_text(origin.url())
    (folder / "empty.csv").write_text("id;company_id;website\n")
    rows(folder / "theirs.db", "CREATE TABLE pages (title)")
    before = files(folder)
    done = command("words", *arguments, cwd=folder, text=True)
    assert (done.returncode, origin.count()) == (2, 0)
    assert message in done.stderr
    assert files(folder) == before


@pytest.mark.parametrize("how", ["interrupt", "kill"])
def test_the_same_command_goes_on(how, new_site, tmp_path):
    release = threading.Event()
    pages = {f"/{n}": page(word(n), *(f"/{2 * n + i}" for i in (1, 2))) for n in range(60)}
    big, broken = new_site(pages), new_site({"/": html("", 500)})
    big.add({"/20": lambda asked: release.wait(60) and html(pages["/20"])})
    arguments = ["words", big.url("/0"), broken.home, "--max-pages", "40", *QUICK]
    resumed, whole = tmp_path / "resumed", tmp_path / "whole"
    resumed.mkdir(), whole.mkdir()

    with subprocess.Popen([*COMMAND, *arguments], cwd=resumed, stderr=subprocess.PIPE) as first:
        log = resumed / "websites.db.unfinished-wal"
        wait_until(lambda: big.origin.count("/20") and b"status 500" in log.read_bytes())
        assert b"another crawl" in command(*arguments, cwd=resumed).stderr
        is_gentle = how == "interrupt" and sys.platform != "win32"
        first.send_signal(signal.SIGINT) if is_gentle else first.kill()
        said = first.communicate()[1].decode()
    if is_gentle:
        assert (first.returncode, said.count("\n")) == (130, 1), said
        assert "after 1 of 2 sites" in said
    release.set()
    assert command(*arguments, cwd=resumed).returncode == 0
    assert big.origin.count("/1") == broken.origin.count("/") == 1
    assert command(*arguments, "--cache", tmp_path / "other", cwd=whole).returncode == 0
    assert files(resumed) == files(whole)


def test_going_on_asks_again_where_no_answer_came(new_site, tmp_path):
    release = threading.Event()
    slow = new_site({"/": lambda asked: release.wait(60) and html(page("slow"))})
    cut_off = new_site({"/": lambda asked: html(page("back")) if release.is_set() else HANG_UP})
    arguments = ["words", slow.home, cut_off.home, *QUICK]
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path) as first:
        log = tmp_path / "websites.db.unfinished-wal"
        wait_until(lambda: slow.origin.count("/") and b"unreachable" in log.read_bytes())
        first.kill()
    release.set()
    assert command(*arguments, cwd=tmp_path).returncode == 0
    assert rows(tmp_path / "websites.db", "SELECT word FROM words") == [("back",), ("slow",)]
