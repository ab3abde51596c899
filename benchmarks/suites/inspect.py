"""The commands that look into a cache, as whole processes, on a small cache and on a large one."""

import json
import random
from itertools import cycle, islice

import fetchonce
from benchmarks import filling, lab
from benchmarks.report import Row

SMALL = 1000
PAGE_CACHE_MEGABYTES = 20
YEAR = 365 * 86400
# The reader of a pipe takes ten lines and leaves, as `head` does.
LS_HEAD = """
import subprocess, sys
with subprocess.Popen([sys.executable, "-m", "fetchonce", "ls"], stdout=subprocess.PIPE) as ls:
    print(sum(bool(ls.stdout.readline()) for _ in range(10)), "lines")
    ls.stdout.close()
"""


def url_of(number):
    """Half are the pages of one API, and the rest are spread over a great many hosts."""
    if number % 2:
        return f"https://api.example/items?page={number}"
    return f"https://site{number // 10}.example/articles/{number}"


def fill(location, count):
    """Entries from all over the past year."""
    choose = random.Random(1)

    def page(number):
        body = json.dumps({"id": number, "text": choose.randbytes(60).hex() * 4}).encode()
        return url_of(number), body, YEAR * (1 - number / count)

    filling.fill(location, map(page, range(count)))


def command(location, *arguments):
    program = ("-c", LS_HEAD) if arguments == ("ls",) else ("-m", "fetchonce", *arguments)
    return lab.run_python(*program, env={"FETCHONCE_CACHE": location})


def answers(kind, small, large, count, quick, floor):
    """Each command's best time on the large cache, against that on the small one.

    `floor` is a program that only imports the store's library and asks it one thing.
    """
    cases = {
        "show": (["show", url_of(500)], "200 OK", 1.1),
        "why, a hit": (["why", url_of(501), "--ttl", "forever"], "hit", 1.1),
        "why, a miss": (["why", "https://api.example/items?page=0"], "`page`", 1.1),
        "ls, the first ten": (["ls"], "10 lines", 3),
        "stats": (["stats"], "api.example", 3),
    }
    times = {(name, location): [] for name in cases for location in (small, large)}
    floors = []
    for _ in range(3 if quick else 9):
        floors.append(lab.run_python("-c", floor).seconds)
        for (name, location), seconds in times.items():
            arguments, sign, _ = cases[name]
            done = command(location, *arguments)
            assert sign in done.output, done.output
            seconds.append(done.seconds)
    milliseconds = {case: 1000 * min(seconds) for case, seconds in times.items()}
    for name, (_, _, factor) in cases.items():
        base = name if factor < 3 else "show"
        yield Row(
            f"{name}: {kind}, {count:,} entries",
            "ms",
            milliseconds[name, large],
            at_most=factor * milliseconds[base, small],
            note=f"{milliseconds[name, small]:.0f} ms with {SMALL:,}",
            floor=1000 * min(floors),
        )


def round_trip(folder, location, name, count, *selection):
    """An export and its import, as finished processes."""
    archive, copy = folder / f"{count}{name}", folder / f"copy-{count}{name}"
    steps = {
        "export": command(location, "export", archive, "--json", *selection),
        "import": command(copy, "import", archive, "--json"),
    }
    counts = {json.loads(done.output)["entries"] for done in steps.values()}
    assert len(counts) == 1, counts
    bodies = {
        command(cache, "show", url_of(count - 1), "--body").output for cache in (location, copy)
    }
    assert len(bodies) == 1, bodies
    archive.unlink()
    return counts.pop(), steps


def archives(folder, location, count):
    """Memory against that for a hundredth of the entries, which leaves the page cache unfilled."""
    for name in (".warc", ".har"):
        (fewer, before), (more, after) = (
            round_trip(folder, location, name, count, "--newer-than", str(part * YEAR + 3600))
            for part in (0.01, 0.1)
        )
        for step, done in after.items():
            base = before[step].peak_megabytes
            yield Row(
                f"{step} {name}, peak memory: {more:,} entries",
                "MB",
                done.peak_megabytes,
                at_most=base + PAGE_CACHE_MEGABYTES,
                note=f"{base:.0f} MB with {fewer:,}; {more / done.seconds:,.0f} entries a second",
            )


def on_sqlite(folder, quick):
    count = 40_000 if quick else 1_000_000
    small, large = folder / "small", folder / "large"
    fill(small, SMALL)
    fill(large, count)
    floor = "import sqlite3; sqlite3.connect(':memory:').execute('SELECT 1')"
    yield from answers("SQLite", small, large, count, quick, floor)
    yield from archives(folder, large, count)


def on_redis(folder, quick):
    count = 10_000 if quick else 50_000
    with lab.redis_server(folder) as small:
        large = small.removesuffix("/0") + "/1"
        fill(small, SMALL)
        fill(large, count)
        floor = f"import redis; redis.Redis.from_url({large!r}).get('a')"
        yield from answers("Redis", small, large, count, quick, floor)


def _tended(folder, count):
    """Each command that goes through all entries, on so many real pages."""
    paths = islice(cycle(lab.doc_pages(lab.HANDBOOK, "debian-handbook")), count)
    pages = ((lab.HANDBOOK / path[1:]).read_bytes() for path in paths)
    cache, copy, archive = (folder / f"{count}{end}" for end in ("", "-copy", ".warc.gz"))
    filling.fill(cache, ((url_of(number), page, 0) for number, page in enumerate(pages)))
    steps = {
        "export": command(cache, "export", archive, "--json"),
        "import": command(copy, "import", archive, "--json"),
        "gc": command(copy, "gc", "--json"),
        "rm": command(copy, "rm", "--all", "--yes", "--json"),
    }
    assert all(count in json.loads(done.output).values() for done in steps.values())
    return {f"{name}, pages": done for name, done in steps.items()}


def _compared(folder, count):
    """`diff` of two JSON documents of ten times `count` rows, of which two differ."""
    choose, page, cache = random.Random(1), folder / "page.json", folder / f"{count}-versions"
    rows = [
        {"id": n, "city": f"City {n % 500}", "price": choose.random()} for n in range(10 * count)
    ]
    with lab.nginx(folder) as site, fetchonce.Client(cache=cache, refresh=True) as client:
        for version in ("old", "new"):
            rows[0]["city"] = rows[-1]["city"] = version
            page.write_text(json.dumps(rows))
            url = client.fetch(f"{site.url}/{page.name}").url
    done = lab.run_python("-m", "fetchonce", "diff", url, "--cache", cache, statuses=(1,))
    assert done.output.count('"new"') == 2
    return {"diff, JSON rows": done}


def ten_times(folder, quick):
    """CPU time for each item, less that of a process with next to nothing to do."""
    few = 200 if quick else 1500
    for measure, items in ((_tended, few), (_compared, 10 * few)):
        one, usual, large = (measure(folder, count) for count in (1, few, 10 * few))
        for name, done in large.items():
            base = one[name].cpu_seconds
            each = max(usual[name].cpu_seconds - base, 0.001) / items * 1e6
            each_of_more = (done.cpu_seconds - base) / (10 * items) * 1e6
            yield Row(
                f"{name}: each of {10 * items:,}, over each of {items:,}",
                "×",
                each_of_more / each,
                note=f"{each_of_more:,.0f} and {each:,.0f} µs of CPU; "
                f"{done.peak_megabytes:.0f} and {usual[name].peak_megabytes:.0f} MB",
            )


MEASUREMENTS = [on_sqlite, on_redis, ten_times]
