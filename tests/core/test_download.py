import gzip
import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.origin import Answer, redirect
from support.processes import python_line, wait_until

import fetchonce

SMALL = random.Random(1).randbytes(300_000)
LARGE = SMALL * 60


class File:
    """Serves a body with ranges and validators, and can break off its next answer."""

    def __init__(self, origin, body):
        self.body, self.etag, self.cut_at, self.minds_if_range = body, '"1"', None, True
        self.url = origin.route("/file", self._handle)

    def _handle(self, asked):
        headers, start = {"ETag": self.etag}, 0
        if asked.headers.get("If-None-Match") == self.etag:
            return Answer(status=304, headers=headers)
        is_same = asked.headers.get("If-Range") == self.etag or not self.minds_if_range
        if "Range" in asked.headers and is_same:
            start = int(asked.headers["Range"][6:-1])
            headers["Content-Range"] = f"bytes {start}-{len(self.body) - 1}/{len(self.body)}"
        headers["Content-Length"] = len(self.body) - start
        end, self.cut_at = self.cut_at, None
        return Answer(self.body[start:end], 206 if start else 200, headers)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out" / "file.bin"


@pytest.mark.parametrize("body", [b"", SMALL, LARGE], ids=["empty", "small", "large"])
def test_a_current_file_is_neither_fetched_nor_touched(origin, new_client, target, clock, body):
    file, client = File(origin, body), new_client()
    saved = client.download(file.url, target)
    assert (os.fspath(saved), saved.cache_status, saved.content == body) == (
        str(target),
        "miss",
        True,
    )
    written = target.stat()
    assert client.download(file.url, target).cache_status == "hit"
    clock.advance(4000)
    assert client.download(file.url, target).cache_status == "revalidated"
    assert not client.download(file.url, target, refresh=True).changed
    assert (target.stat().st_mtime_ns, target.stat().st_ino) == (
        written.st_mtime_ns,
        written.st_ino,
    )
    assert origin.statuses == [200, 304, 200]
    assert os.listdir(target.parent) == [target.name]


@pytest.mark.parametrize("body", [SMALL, LARGE], ids=["small", "large"])
def test_a_changed_file_is_put_right(origin, new_client, target, body):
    file, client = File(origin, body), new_client()
    client.download(file.url, target)
    for spoil in (target.unlink, lambda: target.write_bytes(body[::-1])):
        spoil()
        assert client.download(file.url, target).content == body
    file.body, file.etag = body + b"more", '"2"'
    assert client.download(file.url, target, ttl=0).changed
    assert target.read_bytes() == file.body


def test_a_receipt_is_never_taken_for_the_body(origin, new_client, target, cache):
    file, client = File(origin, LARGE), new_client()
    client.download(file.url, target)
    assert sum(path.stat().st_size for path in cache.iterdir()) < len(SMALL)
    assert client.fetch(file.url).content == LARGE


@pytest.mark.parametrize("body", [SMALL, LARGE], ids=["small", "large"])
def test_a_broken_download_resumes(origin, new_client, target, body):
    file, client = File(origin, body), new_client()
    url = origin.route("/latest", lambda asked: redirect("/file"))
    file.cut_at = 100_000
    with pytest.raises(fetchonce.NetworkError):
        client.download(url, target, retries=0)
    assert not target.exists()
    file.cut_at = 200_000
    assert client.download(url, target).content == body
    ranges = [(asked.headers["Range"], asked.headers["If-Range"]) for asked in origin.requests[2:]]
    assert ranges == [("bytes=100000-", '"1"'), ("bytes=200000-", '"1"')]
    assert client.download(url, target).from_cache
    assert os.listdir(target.parent) == [target.name]


@pytest.mark.parametrize("minds_if_range", [True, False])
def test_two_versions_are_never_spliced(origin, new_client, target, minds_if_range):
    file, client = File(origin, SMALL), new_client(retries=0)
    file.cut_at, file.minds_if_range = 100_000, minds_if_range
    with pytest.raises(fetchonce.NetworkError):
        client.download(file.url, target)
    file.body, file.etag = SMALL[::-1], '"2"'
    assert client.download(file.url, target).content == file.body


def test_it_resumes_after_kill_9(origin, target):
    over = threading.Event()

    def stalling():
        yield SMALL[:200_000]
        over.wait()

    url = origin.serve("/file", stalling(), headers={"Content-Length": len(SMALL)}, etag='"1"')
    program = "import fetchonce, sys; fetchonce.download(*sys.argv[1:])"
    with subprocess.Popen(python_line(program, url, target)) as process:
        wait_until(lambda: any(part.stat().st_size for part in target.parent.glob(".*.part")))
        process.kill()
    over.set()
    assert fetchonce.download(File(origin, SMALL).url, target).content == SMALL
    assert origin.statuses == [200, 206]


def test_a_failure_leaves_the_old_file(origin, new_client, target):
    target.parent.mkdir()
    target.write_bytes(b"old")
    with pytest.raises(fetchonce.HTTPStatusError, match="404"):
        new_client().download(origin.url("/missing"), target)
    with pytest.raises(fetchonce.Rejected):
        new_client().download(origin.serve("/a", b"captcha"), target, reject="captcha")
    with pytest.raises(fetchonce.NotCached):
        new_client().download(origin.url("/b"), target, offline=True)
    assert (target.read_bytes(), os.listdir(target.parent)) == (b"old", [target.name])


def test_it_decodes_and_has_no_size_limit(origin, new_client, target):
    url = origin.serve("/a", gzip.compress(SMALL), headers={"Content-Encoding": "gzip"})
    assert new_client(max_body=1000).download(url, target).content == SMALL


def test_threads_that_save_one_file_take_turns(origin, target):
    file = File(origin, SMALL)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fetchonce.download(file.url, target, refresh=True), range(8)))
    assert (target.read_bytes(), os.listdir(target.parent)) == (SMALL, [target.name])


def test_a_target_that_cannot_be_written_is_named(origin, tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "below"):
        with pytest.raises(fetchonce.FileError, match="cannot save to"):
            fetchonce.download(origin.url(), path)
    assert origin.count() == 0
