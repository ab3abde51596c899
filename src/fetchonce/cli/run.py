"""`fetchonce run`: a download pipeline."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from fetchonce.cli.flags import add_option_flags, given_options
from fetchonce.cli.main import DONE, FAILED
from fetchonce.core.errors import UsageError
from fetchonce.core.units import format_duration
from fetchonce.terminal import printable

if TYPE_CHECKING:
    from fetchonce.pipeline.job import Job

_EXAMPLES = """examples:
  fetchonce run --generateConfig league.json
  fetchonce run league.json --dry-run
  fetchonce run league.json
  fetchonce run league.json --refresh

A file that exists is not downloaded again, so a run goes on where the last
one stopped. Here, --ttl is 0 unless given, and --refresh asks the server
whether each existing file has changed. Failures are added to error.log.
Exit status: 0 done, 1 a download failed, 2 bad usage or a bad config."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CONFIG [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("file", nargs="?", metavar="CONFIG", help="the pipeline, as a JSON or YAML file")
    add("--config", metavar="FILE", help="the same as CONFIG")
    add(
        "--generateConfig",
        "--generate-config",
        dest="starter",
        metavar="FILE",
        help="write a config to start from",
    )
    add("--schema", action="store_true", help="print the JSON Schema of a config, for editors")
    add("--dry-run", action="store_true", help="show the items, their requests and the time")
    add("--concurrency", type=int, metavar="N", help="requests at once (default: 6)")
    add("--cluster", metavar="REDIS_URL", help="let the workers of this Redis download")
    add("-s", "--silent", action="store_true", help="report only a run with failures")
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    wishes = (arguments.file, arguments.config, arguments.starter, arguments.schema)
    if sum(map(bool, wishes)) != 1:
        raise UsageError("give one config to run, or --generateConfig FILE to write a first one")
    if arguments.schema:
        from importlib.resources import files

        sys.stdout.write(files("fetchonce.pipeline").joinpath("schema.json").read_text("utf-8"))
    elif arguments.starter:
        from fetchonce.pipeline.starter import write_starter

        write_starter(arguments.starter)
        name = printable(arguments.starter)
        print(f"Wrote {name}. Put in your URLs, then: fetchonce run {name} --dry-run")
    else:
        return _run_config(arguments.file or arguments.config, arguments)
    return DONE


def _run_config(path: str, arguments: argparse.Namespace) -> int:
    from fetchonce.pipeline.forecast import forecast
    from fetchonce.pipeline.job import Job
    from fetchonce.pipeline.parsing import load_config
    from fetchonce.pipeline.progress import Progress

    is_dry, is_loud = arguments.dry_run, not arguments.silent
    options = given_options(arguments)
    job = Job(load_config(path), options, arguments.concurrency, arguments.cluster, dry_run=is_dry)
    try:
        summary = job.run(Progress(enabled=is_loud, verbose=is_loud and not is_dry))
    except KeyboardInterrupt:
        if not is_dry:
            so_far = _outcome(job) if job.summary.total else format_duration(job.summary.seconds)
            print(f"Stopped after {so_far}. Run it again to go on.", file=sys.stderr)
        raise
    if is_dry:
        print(*map(printable, forecast(job)), sep="\n")
        return DONE
    if is_loud or summary.failed:
        print(f"Finished in {_outcome(job)}")
    if summary.failed:
        print("The failures are in error.log. Run it again to try only those.")
    return FAILED if summary.failed else DONE


def _outcome(job: Job) -> str:
    return f"{format_duration(job.summary.seconds)}: {job.summary}"
