"""`fetchonce words`: the words of a list of sites, as CSV files, a database and a report."""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from fetchonce.cli.flags import add_option_flags, given_options
from fetchonce.cli.main import DONE, FAILED, INTERRUPTED, report
from fetchonce.core.errors import Error, UsageError
from fetchonce.core.units import format_duration
from fetchonce.core.wording import counted
from fetchonce.terminal import StatusLine, printable
from fetchonce.words import outcomes
from fetchonce.words.job import CORE_OPTIONS, Job
from fetchonce.words.journal import Journal
from fetchonce.words.listing import Row, is_file_name, parse_listing, read_inputs
from fetchonce.words.outcomes import SiteResult
from fetchonce.words.reading.pool import check_libraries
from fetchonce.words.results.files import Outputs
from fetchonce.words.rules import RULE_NAMES

_EXAMPLES = """examples:
  fetchonce words websites.csv -o out/export_ -db out/websites.db
  fetchonce words https://example.org/ --max-pages 50
  fetchonce words websites.csv --preset company --lang de

Here --ttl is 7d, --timeout 20s and --max-body 16MiB, unless they are given.
After an interruption, the same command goes on where it stopped.
Exit status: 0 done, 1 no site could be read, 2 bad usage or a bad input file."""
_SITES_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... [-o PREFIX] [-db FILE] [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add(
        "inputs", nargs="+", metavar="INPUT", help="a CSV file, a plain list, a URL, or - for stdin"
    )
    add(
        "-o",
        "--output",
        default="",
        metavar="PREFIX",
        help="text to put before words.csv, words_websites.csv and report.html",
    )
    add("-db", "--db", default="websites.db", metavar="FILE", help="(default: websites.db)")
    add("--cluster", metavar="REDIS_URL", help="crawl on the workers of this Redis")

    add = parser.add_argument_group("crawl options").add_argument
    add("--max-pages", metavar="N", help="for each site (default: 1000; 0 for all)")
    add("--max-depth", metavar="N", help="links to follow from the start page (default: any)")
    add("--site-timeout", metavar="TIME", help="for each site (default: 10min; 0 for no limit)")
    for flag, what in (("--include", "follow only"), ("--exclude", "do not follow")):
        help_text = f"{what} links that match a glob or a regular expression; may be repeated"
        add(flag, action="append", metavar="PATTERN", help=help_text)
    add("--preset", metavar="company", help="only the pages on which a company describes itself")
    add(
        "--render",
        dest="render_mode",
        metavar="WHEN",
        help="use a browser: auto (where scripts add text or links; the default), always or never",
    )
    add("--lang", metavar="CODES", help="keep only pages in these languages, such as en,ru")
    add(
        "--stop-words",
        metavar="FILE",
        help="words to drop, or none (default: the function words of each page's language)",
    )
    add("--user-agent", metavar="TEXT", help="the crawler's name, for servers and robots.txt")
    add_option_flags(parser, CORE_OPTIONS)


def run(arguments: argparse.Namespace) -> int:
    check_libraries()
    given = {name: getattr(arguments, name, None) for name in (*RULE_NAMES, "cluster")}
    given |= given_options(arguments) | {"render": arguments.render_mode}
    job = Job(_rows(arguments.inputs), given, lambda name: "--" + name.replace("_", "-"))
    for entry in job.listed:
        if entry.remark:
            website = entry.website and repr(entry.website[:80])
            report(": ".join(filter(None, (entry.where, website, entry.outcome, entry.remark))))
    if not job.progress.sites:
        raise UsageError(f"there is no site to crawl in {', '.join(arguments.inputs)[:200]}")
    outputs = Outputs(arguments.output, arguments.db)
    outputs.prepare(arguments.inputs)

    display = _Display(job)
    with closing(Journal(outputs.journal, job.name)) as journal:
        try:
            with closing(display):
                job.run(journal, display.show_crawling)
                outputs.write(lambda: job.finished_results(journal), display.show_writing)
        except KeyboardInterrupt:
            progress = f"{job.progress.finished:,} of {counted(job.progress.sites, 'site')}"
            report(f"interrupted after {progress}; the same command goes on from here")
            return INTERRUPTED
        was_any_read = _summarise(job.finished_results(journal), outputs, job)
        journal.remove()
    return DONE if was_any_read else FAILED


def _rows(inputs: list[str]) -> list[Row]:
    rows = read_inputs(Path(name) if is_file_name(name) else name for name in inputs if name != "-")
    return rows + (parse_listing(sys.stdin.buffer.read(), "stdin") if "-" in inputs else [])


class _Display:
    def __init__(self, job: Job) -> None:
        self._progress = job.progress
        self._line = StatusLine()
        self._began_at = time.monotonic()

    def show_writing(self) -> None:
        if self._line.is_due:
            self._line.draw(f"writing the results of {counted(self._progress.sites, 'site')}")

    def show_crawling(self) -> None:
        if not self._line.is_due:
            return
        progress, seconds = self._progress, max(time.monotonic() - self._began_at, 0.001)
        facts = [
            f"{progress.finished:,} of {counted(progress.sites, 'site')}",
            f"{counted(progress.pages, 'page')} ({progress.pages / seconds:,.0f}/s)",
        ]
        if progress.workers is not None:
            facts.append(counted(progress.workers, "worker"))
        if (finished_now := progress.finished - progress.resumed) >= _SITES_NAMED:
            left = (progress.sites - progress.finished) * seconds / finished_now
            facts.append(f"about {format_duration(left)} left")
        self._line.draw(", ".join(facts))

    def close(self) -> None:
        self._line.clear()


def _summarise(results: Iterable[SiteResult], outputs: Outputs, job: Job) -> bool:
    """Returns whether any site could be read."""
    by_outcome: Counter[str] = Counter()
    troubled, scripted, words, was_any_read = [], [], 0, False
    for site in results:
        by_outcome[site.outcome] += 1
        words += len(site.words)
        was_any_read |= site.was_read
        if site.outcome in (outcomes.CUT_SHORT, outcomes.BLOCKED, outcomes.UNREACHABLE):
            troubled.append(f"{site.website[:100]}: {site.outcome}: {site.cause[:200]}")
        if site.needs_browser:
            scripted.append(site.website)
    lines = _some(troubled)
    if scripted:
        where = " on the workers" if job.progress.workers is not None else ""
        lines.append(f"These sites seem to need a browser, and there is none{where}:")
        lines += [f"  {line}" for line in _some(scripted)]
        lines.append(_how_to_get_a_browser())
    counts = [f"{by_outcome[name]:,} {name}" for name in outcomes.SITE_OUTCOMES if by_outcome[name]]
    lines.append(f"{counted(by_outcome.total(), 'site')}: {', '.join(counts)}")
    lines += [f"{counted(words, 'word')} in:", *(f"  {path}" for path in outputs.shown)]
    print(*map(printable, lines), sep="\n", file=sys.stderr)
    if not was_any_read:
        report("no site could be read")
    return was_any_read


def _how_to_get_a_browser() -> str:
    from fetchonce.net.browser.installed import find_browser

    try:
        find_browser()
    except Error as error:
        return str(error)
    return 'Install Chromium and "fetchonce[render]" where the crawl runs.'


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - _SITES_NAMED
    return lines[:_SITES_NAMED] + [f"... and {more:,} more, which the report lists"] * (more > 0)
