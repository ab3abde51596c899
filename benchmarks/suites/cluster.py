"""How a cluster scales, how soon it gets over a killed worker, and what it asks of its Redis."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import redis

from benchmarks import lab
from benchmarks.report import Row

DELAY = 0.2
THREADS = 4
PAGES_OF_A_SITE = 13
_LINKS = "".join(f'<a href="/page/{number}">page</a> ' for number in range(1, PAGES_OF_A_SITE))


class SlowServer:
    """Answers every path with a small page, after `delay` seconds."""

    def __init__(self, delay=DELAY):
        self.delay = delay
        self.arrivals = []
        """Each request's path and time."""
        self._loop = asyncio.new_event_loop()
        starting = asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=2048)
        self.port = self._loop.run_until_complete(starting).sockets[0].getsockname()[1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def sites(self, name, count):
        return [f"http://{name}-{number}.localhost:{self.port}/" for number in range(count)]

    @contextmanager
    def expecting_sites(self, count):
        self.arrivals.clear()
        yield
        pages = sum("." not in path for path, _ in self.arrivals)
        assert pages == count * PAGES_OF_A_SITE, "a page was missed, or fetched twice"

    async def _serve(self, reader, writer):
        try:
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                self.arrivals.append((path, time.monotonic()))
                await asyncio.sleep(self.delay)
                word = "".join(chr(ord("a") + byte % 26) for byte in path.encode())
                body = f"<html><p>A page about {word}.</p>{_LINKS}</html>"
                status = "404 Not Found" if "." in path else "200 OK"
                head = f"Content-Type: text/html\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


class Cluster:
    def __init__(self, folder, url, flags):
        self.folder, self.url, self.flags = folder, url, flags
        self.redis = redis.Redis.from_url(url)
        self.workers = []
        self._jobs = 0

    def grow_to(self, count):
        line = [sys.executable, "-m", "fetchonce", "worker", self.url, "--processes", "1"]
        while len(self.workers) < count:
            self.workers.append(
                subprocess.Popen(
                    [*line, *self.flags],
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            )
        while self.redis.zcard("fetchonce:cluster:__heartbeats__") < count:
            if any(worker.poll() is not None for worker in self.workers):
                sys.exit("a worker did not start")
            time.sleep(0.05)

    def _command(self, *arguments):
        self._jobs += 1
        folder = self.folder / f"job-{self._jobs}"
        folder.mkdir()
        line = ("-m", "fetchonce", *arguments, "--cluster", self.url)
        return folder, lab.run_python(*line, cwd=folder, env={"FETCHONCE_CACHE": folder / "cache"})

    def run(self, uri, count):
        config = self.folder / "config.json"
        item = {"uri": uri, "output": "{page}.html", "pageCount": count}
        config.write_text(json.dumps({"dataPath": "data", "callRatePerMin": 0, "items": [item]}))
        folder, finished = self._command("run", config)
        assert len(list(folder.glob("data/*.html"))) == count, "a file is missing"
        return finished

    def words(self, sites):
        return self._command("words", *sites, "--render", "never")[1]


@contextmanager
def new_cluster(folder, workers, flags=("--threads", str(THREADS))):
    with lab.redis_server(folder) as url:
        cluster = Cluster(folder, url, flags)
        try:
            cluster.grow_to(workers)
            yield cluster
        finally:
            for worker in cluster.workers:
                worker.terminate()
            for worker in cluster.workers:
                worker.wait()


def scaling(folder, quick):
    server, downloads, sites = SlowServer(), 960 if quick else 4800, 32 if quick else 128
    run_seconds, words_seconds = {}, {}
    with new_cluster(folder, 1) as cluster:
        for workers in (1, 4):
            cluster.grow_to(workers)
            uri = f"http://127.0.0.1:{server.port}/{workers}/{{page}}"
            run_seconds[workers] = cluster.run(uri, downloads).seconds
            with server.expecting_sites(sites):
                words_seconds[workers] = cluster.words(server.sites(workers, sites)).seconds
    note = f"The server takes {DELAY * 1000:.0f} ms; a worker is 1 process of {THREADS} threads"
    return [
        Row(f"{job}, on four workers", "s", seconds[4], {"one worker": seconds[1]}, 3.5, note=note)
        for job, seconds in [
            (f"`run`, {downloads:,} downloads", run_seconds),
            (f"`words`, {sites} sites of {PAGES_OF_A_SITE} pages", words_seconds),
        ]
    ]


def defaults(folder, quick):
    """A worker as it comes, on a list of slow sites, where waiting is all that takes time."""
    server, count = SlowServer(delay=1.0), 32 if quick else 256
    sites, seconds = server.sites("site", count), {}
    with new_cluster(folder, 0, flags=()) as cluster:
        for workers in (1, 4):
            cluster.grow_to(workers)
            with server.expecting_sites(count):
                seconds[workers] = cluster.words(server.sites(workers, count)).seconds
    with server.expecting_sites(count):
        line = ("words", *sites, "--render", "never", "--cache", "cache")
        local = lab.run_python("-m", "fetchonce", *line, cwd=folder)
    name = f"`words`, {count} sites, on four worker processes with default threads"
    note = f"The server takes 1 s; without a cluster, {local.seconds:.1f} s"
    return [Row(name, "s", seconds[4], {"one process": seconds[1]}, note=note)]


def recovery(folder, quick):
    server = SlowServer()
    with new_cluster(folder, 2) as cluster, ThreadPoolExecutor(1) as pool:
        # The other worker has a queue of its own to get through all the while.
        job = pool.submit(cluster.run, f"http://127.0.0.1:{server.port}/{{page}}", 2400)
        while len(server.arrivals) < 300 and not job.done():
            time.sleep(0.01)
        os.killpg(cluster.workers[0].pid, signal.SIGKILL)
        killed_at = time.monotonic()
        job.result()
    earlier = {path for path, at in server.arrivals if at <= killed_at}
    again = [at - killed_at for path, at in server.arrivals if at > killed_at and path in earlier]
    note = f"Until the last of {len(again)} repeated requests reaches the server"
    return [Row("A killed worker's units run again after", "s", max(again), at_most=20, note=note)]


class _Meter:
    """What Redis does from now on. Its commands include those that its scripts run."""

    def __init__(self, server):
        self._server = server
        self._start = self._read()

    def _read(self):
        info = self._server.info()
        return [
            info["used_cpu_user"] + info["used_cpu_sys"],
            info["total_commands_processed"],
            info["total_net_input_bytes"] + info["total_net_output_bytes"],
            info["used_memory"],
        ]

    def per(self, count):
        """CPU seconds, commands, bytes of traffic and bytes of memory."""
        return [(now - start) / count for now, start in zip(self._read(), self._start, strict=True)]


def load_on_redis(folder, quick):
    paths, copies = lab.doc_pages(), 1 if quick else 4
    numbered = folder / "numbered"
    numbered.mkdir()
    for number, path in enumerate(paths * copies):
        (numbered / str(number)).symlink_to(lab.PYTHON_DOCS / path[1:])
    with (
        new_cluster(folder, 4) as cluster,
        lab.nginx(numbered) as files,
        lab.nginx(lab.PYTHON_DOCS) as site,
    ):
        meter, seconds = _Meter(cluster.redis), 2 if quick else 10
        time.sleep(seconds)
        cpu, commands, *_ = meter.per(seconds * len(cluster.workers))
        note = f"{commands:.0f} commands"
        rows = [Row("Redis's CPU for an idle process, each second", "µs", cpu * 1e6, note=note)]
        hosts = [site.url.replace("127.0.0.1", f"s{number}.localhost") for number in range(copies)]
        for name, server, job in [
            ("run", files, lambda: cluster.run(files.url + "/{page}", len(paths) * copies)),
            ("words", site, lambda: cluster.words(hosts)),
        ]:
            meter, finished = _Meter(cluster.redis), job()
            cpu, commands, traffic, memory = meter.per(server.requests)
            note = (
                f"{commands:.0f} commands, {traffic / 1000:.0f} kB of traffic, {memory / 1000:.0f} "
                f"kB of cache; the asking command takes "
                f"{finished.cpu_seconds / server.requests * 1e6:,.0f} µs"
            )
            rows.append(Row(f"Redis's CPU for a page of `{name}`", "µs", cpu * 1e6, note=note))
    return rows


MEASUREMENTS = [scaling, defaults, recovery, load_on_redis]
