"""`python -m benchmarks.soak [MINUTES]`: readers, writers and collection, with random kills.

Every body names its URL and carries its own hash, so a reader can tell a wrong one. One reader is
never killed, and its memory and descriptors are followed, with the cache's size on disk.
"""

import asyncio
import contextlib
import hashlib
import itertools
import logging
import multiprocessing
import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

import fetchonce
from benchmarks import lab

PAGES, MAX_SIZE = 3000, "20MB"


def seal(path, filler):
    return path.encode() + hashlib.sha256(path.encode() + filler).digest() + filler


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        version = f"{self.path} {time.time() // 20}"
        choose = random.Random(version)
        body = seal(self.path, choose.randbytes(choose.choice([100, 3000, 40_000])))
        tag = f'"{hash(version)}"'
        is_same = self.headers.get("If-None-Match") == tag
        self.send_response_only(304 if is_same else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(b"" if is_same else body)

    do_POST = do_GET


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Else a client was killed.
            super().handle_error(request, client_address)


def read(client, urls):
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(client.fetch, urls))


def read_many(client, urls):
    return list(client.fetch_many(urls))


def read_async(client, urls):
    async def gather():
        return await asyncio.gather(*(fetchonce.afetch(url, ttl=2) for url in urls))

    return asyncio.run(gather())


def write(client, urls):
    return [
        client.fetch(url, "POST") if number % 2 else client.fetch(url, refresh=True)
        for number, url in enumerate(urls)
    ]


def collect(client, urls):
    client.cache.gc(older_than=60)
    time.sleep(1)
    return []


def work(job, site, tally):
    logging.getLogger("fetchonce").addFilter(lambda record: "max_size" not in record.getMessage())
    client = fetchonce.Client(ttl=10, max_size=MAX_SIZE)
    while True:
        paths = [f"/{int(PAGES * random.random() ** 3)}/" for _ in range(40)]
        for path, page in zip(paths, job(client, [site + path for path in paths]), strict=False):
            if page.content != seal(path, page.content[len(path) + 32 :]):
                sys.exit(f"a wrong body for {path}")
            tally.value += 1


def soak(minutes, site, cache):
    processes = multiprocessing.get_context("spawn")
    jobs = [read, read, read_many, read_async, write, collect]
    tallies = [processes.Value("q", lock=False) for _ in jobs]

    def start(number):
        worker = processes.Process(target=work, args=(jobs[number], site, tallies[number]))
        worker.start()
        return worker

    workers = [start(number) for number in range(len(jobs))]
    survivor, started = psutil.Process(workers[0].pid), time.monotonic()
    print("| Minute | Answers checked | Kills | Memory, MB | Descriptors | Disk, MB |")
    print("| --- " * 6 + "|")
    try:
        kills = itertools.count(1)
        for tenth in range(1, 11):
            while time.monotonic() < started + minutes * 6 * tenth:
                time.sleep(random.uniform(0, 2))
                if not all(worker.is_alive() for worker in workers):
                    sys.exit("a worker failed")
                victim, killed = random.randrange(1, len(jobs)), next(kills)
                workers[victim].kill()
                workers[victim].join()
                workers[victim] = start(victim)
            counts = f"{minutes * tenth / 10:g} | {sum(t.value for t in tallies):,} | {killed}"
            used = f"{survivor.memory_info().rss / 1e6:.0f} | {survivor.num_fds()}"
            print(f"| {counts} | {used} | {lab.megabytes_on_disk(cache):.0f} |", flush=True)
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def main():
    minutes = float(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as cache, Server(("127.0.0.1", 0), Site) as server:
        os.environ["FETCHONCE_CACHE"] = cache
        threading.Thread(target=server.serve_forever, daemon=True).start()
        soak(minutes, f"http://127.0.0.1:{server.server_port}", cache)
        with contextlib.closing(sqlite3.connect(Path(cache, "fetchonce.db"))) as database:
            print("Integrity check:", database.execute("PRAGMA integrity_check").fetchone()[0])


if __name__ == "__main__":
    main()
