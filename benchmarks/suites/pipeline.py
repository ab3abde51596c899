"""`fetchonce run` against dlt's `rest_api` source and a plain requests loop, as whole processes."""

import json
import random
import threading
import time
from bisect import bisect_left
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks import lab
from benchmarks.report import Row

ROUNDS, PAGES = 17, 10
PER_TEAM = ROUNDS + 2

REQUESTS_LOOP = """
import os, sys, requests
site, pages, session = sys.argv[1], int(sys.argv[2]), requests.Session()
os.makedirs("data", exist_ok=True)

def save(path, name):
    response = session.get(site + path)
    response.raise_for_status()
    with open("data/" + name, "wb") as file:
        file.write(response.content)
    return response

season = save("/season/", "season.json").json()
rounds = [entry["number"] for entry in season["rounds"]]
for number in rounds:
    save(f"/races/?round={number}", f"races_{number}.json")
for rider in season["riders"]:
    save(f"/riders/{rider['id']}/", f"rider_{rider['id']}.json")
teams = []
for page in range(1, pages + 1):
    table = save(f"/table/?p={page}", f"table_{page}.json").json()
    teams += [row["team"] for row in table["rows"]]
for team in teams:
    save(f"/teams/{team}/scores/", f"team_{team}_scores.json")
    save(f"/teams/{team}/swaps/", f"team_{team}_swaps.json")
    for number in rounds:
        save(f"/teams/{team}/rounds/{number}/lineup/", f"team_{team}_lineup_{number}.json")
"""

CHAIN_LOOP = """
import os, sys, requests
from urllib.parse import urljoin
url, session, page = sys.argv[1], requests.Session(), 0
os.makedirs("data", exist_ok=True)
while url:
    response = session.get(url)
    response.raise_for_status()
    with open(f"data/{page}.json", "wb") as file:
        file.write(response.content)
    link, page = response.json()["next"], page + 1
    url = link and urljoin(url, link)
"""

# The least that the job takes with libcurl, a copy in SQLite, and files that are whole or absent.
CHAIN_FLOOR = """
import json, os, sqlite3, sys, pycurl, zstandard
from urllib.parse import urljoin
url, curl, page, packer = sys.argv[1], pycurl.Curl(), 0, zstandard.ZstdCompressor()
os.makedirs("data", exist_ok=True)
cache = sqlite3.connect("cache.db", isolation_level=None)
cache.executescript(
    "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE pages (url UNIQUE, body)"
)
while url:
    curl.setopt(pycurl.URL, url)
    body = curl.perform_rb()
    cache.execute("INSERT INTO pages VALUES (?, ?)", (url, packer.compress(body)))
    with open("data/part", "wb") as file:
        file.write(body)
    os.replace("data/part", f"data/{page}.json")
    link, page = json.loads(body)["next"], page + 1
    url = link and urljoin(url, link)
"""

# It is timed to the end of extraction, when the data is on disk, and so is spared normalising and
# loading. A resource has one parent at most, so each round's lineups are a resource of their own.
DLT = """
import sys, dlt
from dlt.sources.rest_api import rest_api_source
site, pages, rounds = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])

def resource(name, path, selector="$", **endpoint):
    endpoint = {"path": path, "data_selector": selector, "paginator": "single_page", **endpoint}
    return {"name": name, "endpoint": endpoint}

team = "teams/{resources.table.team}"
by_page = {"type": "page_number", "base_page": 1, "page_param": "p", "total_path": None,
           "maximum_page": pages + 1}
source = rest_api_source({"client": {"base_url": site}, "resources": [
    resource("season", "season/", "$.riders"),
    *(resource(f"races_{n}", f"races/?round={n}") for n in range(1, rounds + 1)),
    resource("riders", "riders/{resources.season.id}/"),
    resource("table", "table/", "$.rows", paginator=by_page),
    resource("scores", team + "/scores/"),
    resource("swaps", team + "/swaps/"),
    *(resource(f"lineup_{n}", team + f"/rounds/{n}/lineup/") for n in range(1, rounds + 1)),
]})
dlt.pipeline("league", pipelines_dir="data").extract(source)
"""
DLT_ENVIRONMENT = {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR"}


def league_config(site):
    def item(path, output, **keys):
        return {"uri": site + path, "output": output, "sanityCheckSize": 10, **keys}

    def extract(**paths):
        return [{"name": name, "path": path} for name, path in paths.items()]

    from_season = extract(round="$.rounds[*].number", rider="$.riders[*].id")
    pages = {"pageStart": 1, "pageCount": PAGES}
    return [
        item("/season/", "season.json", extractCollection=from_season),
        item("/races/?round={round}", "races_{round}.json"),
        item("/riders/{rider}/", "rider_{rider}.json"),
        item(
            "/table/?p={page}",
            "table_{page}.json",
            extractCollection=extract(team="$.rows[*].team"),
            **pages,
        ),
        item("/teams/{team}/scores/", "team_{team}_scores.json"),
        item("/teams/{team}/swaps/", "team_{team}_swaps.json"),
        item("/teams/{team}/rounds/{round}/lineup/", "team_{team}_lineup_{round}.json"),
    ]


def some_rows(choose):
    """About 2 KB of JSON."""
    return [
        {
            "id": choose.randrange(10**9),
            "name": choose.randbytes(12).hex(),
            "score": choose.random(),
        }
        for _ in range(24)
    ]


@contextmanager
def league_api(folder, requests):
    """A site on which the league's job makes this many requests. Most answers have about 2 KB."""
    root, choose = folder / "site", random.Random(1)
    root.mkdir()
    per_page = requests // PER_TEAM // PAGES - 1
    riders = requests - 1 - ROUNDS - PAGES - per_page * PAGES * PER_TEAM
    documents = {
        "any": {"rows": some_rows(choose)},
        "season": {
            "rounds": [{"number": number} for number in range(1, ROUNDS + 1)],
            "riders": [{"id": number} for number in range(riders)],
        },
    } | {
        f"table{page}": {"rows": [{"team": page * 10_000 + row} for row in range(per_page)]}
        for page in range(1, PAGES + 1)
    }
    for name, document in documents.items():
        (root / f"{name}.json").write_text(json.dumps(document))
    routes = (
        "location = /season/ { try_files /season.json =404; }"
        "location = /table/ { try_files /table$arg_p.json =404; }"
        "location / { try_files /any.json =404; }"
    )
    with lab.nginx(root, routes) as site:
        yield site


def run_pipeline(folder, items, *flags, **keys):
    folder.mkdir(exist_ok=True)
    config = {"dataPath": "data", "callRatePerMin": 0, "items": items} | keys
    (folder / "job.json").write_text(json.dumps(config))
    return lab.run_python(
        "-m", "fetchonce", "run", "job.json", "--cache", "cache", *flags, cwd=folder
    )


def files_in(folder):
    return {path.name: path.read_bytes() for path in (folder / "data").iterdir()}


def compared(name, mine, peer, theirs, target, note=""):
    cpu = f"CPU {mine.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s"
    return Row(name, "s", mine.seconds, {peer: theirs.seconds}, target, note=f"{note}{cpu}")


def league(folder, quick):
    count = 2_000 if quick else 20_000
    ours, loop, dlt = (folder / name for name in ("ours", "loop", "dlt"))
    loop.mkdir()
    dlt.mkdir()
    with league_api(folder, count) as site:

        def asking(expected, run, *arguments, **details):
            before = site.requests
            finished = run(*arguments, **details)
            assert site.requests - before == expected, (site.requests - before, arguments)
            return finished

        first = asking(count, run_pipeline, ours, league_config(site.url))
        again = asking(0, run_pipeline, ours, league_config(site.url))
        by_loop = asking(count, lab.run_python, "-c", REQUESTS_LOOP, site.url, PAGES, cwd=loop)
        by_dlt = asking(
            count, lab.run_python, "-c", DLT, site.url, PAGES, ROUNDS, cwd=dlt, env=DLT_ENVIRONMENT
        )
    assert files_in(ours) == files_in(loop)

    name = f"Pipeline of {count:,} requests"
    return [
        compared(name, first, "dlt rest_api", by_dlt, 5, "dlt's extract step only; "),
        compared(name, first, "requests loop", by_loop, 2, "the same files; "),
        compared("The same, run again", again, "first run", first, 4, "no request; "),
    ]


def chain(folder, quick):
    """Each page names the next, so no two requests can overlap."""
    count, choose = 500 if quick else 5_000, random.Random(1)
    root, ours, loop, floor = (folder / name for name in ("site", "ours", "loop", "floor"))
    for one in (root, loop, floor):
        one.mkdir()
    for page in range(count):
        link = f"/{page + 1}.json" if page + 1 < count else None
        (root / f"{page}.json").write_text(json.dumps({"rows": some_rows(choose), "next": link}))
    with lab.nginx(root) as site:
        item = {"uri": site.url + "/0.json", "output": "{page}.json", "next": "$.next"}
        mine = run_pipeline(ours, [item])
        theirs = lab.run_python("-c", CHAIN_LOOP, item["uri"], cwd=loop)
        least = lab.run_python("-c", CHAIN_FLOOR, item["uri"], cwd=floor)
        assert site.requests == 3 * count
    assert files_in(ours) == files_in(loop) == files_in(floor)
    note = "the floor is bare libcurl, an SQLite commit and a rename for each page; "
    row = compared(f"One chain of {count:,} pages", mine, "requests loop", theirs, None, note)
    return [replace(row, floor=least.seconds)]


def ten_times(folder, quick):
    """The league's job and its second run, at the usual size and at ten times that."""
    usual, runs = 2_000 if quick else 20_000, []
    for count in (usual, 10 * usual):
        place = folder / str(count)
        place.mkdir()
        with league_api(place, count) as site:
            runs.append([run_pipeline(place / "job", league_config(site.url)) for _ in range(2)])
            assert site.requests == count
    rows = []
    for name, small, large in zip(("Pipeline", "Second run"), *runs, strict=True):
        note = (
            f"{large.seconds:.1f} s and {large.peak_megabytes:.0f} MB, "
            f"against {small.seconds:.1f} s and {small.peak_megabytes:.0f} MB"
        )
        name = f"{name} of {10 * usual:,}: CPU for each file, over that at {usual:,}"
        rows.append(Row(name, "×", large.cpu_seconds / small.cpu_seconds / 10, note=note))
    return rows


def fan_out(folder, quick):
    """Every combination is planned, named and looked for on disk."""
    side = 100 if quick else 1000
    values = [{"name": name, "values": list(range(side))} for name in "ab"]
    with league_api(folder, 2_000) as site:
        items = [
            {"uri": site.url + "/season/", "addToCollection": values},
            {"uri": site.url + "/{a}/{b}", "output": "{a}/{b}.json"},
        ]
        finished = run_pipeline(folder / "job", items, "--dry-run")
    assert f"{side**2 + 1:,} " in finished.output, finished.output
    name, note = f"Memory, {side**2:,} combinations planned", f"{finished.seconds:.0f} s"
    return [Row(name, "MB", finished.peak_megabytes, at_most=200, note=note)]


class _TimingHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.arrivals.append(time.monotonic())
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def rate(folder, quick):
    per_second, seconds = 50, 3 if quick else 10
    with ThreadingHTTPServer(("127.0.0.1", 0), _TimingHandler) as server:
        server.arrivals = times = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        uri = f"http://127.0.0.1:{server.server_port}/{{page}}"
        pages = [{"uri": uri, "pageCount": per_second * seconds}]
        run_pipeline(folder, pages, callRatePerMin=60 * per_second)
        server.shutdown()
    times.sort()
    busiest = max(bisect_left(times, at + 1) - index for index, at in enumerate(times))
    reached = (len(times) - 1) / (times[-1] - times[0]) / per_second
    name = f"At {per_second} requests a second"
    return [
        Row(f"{name}, the most in any second", "", busiest, at_most=per_second),
        Row(f"{name}, the share left unused", "%", 100 * (1 - reached), at_most=5),
    ]


MEASUREMENTS = [league, chain, ten_times, fan_out, rate]
