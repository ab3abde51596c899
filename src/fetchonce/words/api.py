"""`crawl`: the words of a list of sites, from Python."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from fetchonce.core.errors import UsageError
from fetchonce.words.job import Job
from fetchonce.words.journal import Journal
from fetchonce.words.listing import is_file_name, read_inputs
from fetchonce.words.outcomes import PageResult, SiteResult

__all__ = ["PageResult", "SiteResult", "crawl"]


def crawl(
    sites: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], **options: Any
) -> Generator[SiteResult, None, None]:
    """Crawl many sites at once, and yield a result for each, in the order given.

    `sites` is a file (a CSV or a plain list), one address, or many. The options are the flags of
    `fetchonce words`: `max_pages`, `max_depth`, `site_timeout`, `include`, `exclude`, `preset`,
    `render`, `lang`, `stop_words`, `user_agent`, `cluster`, and those of `fetch`. A dead site is a
    result, not an exception.
    """
    if isinstance(sites, str) and is_file_name(sites):
        sites = Path(sites)
    if isinstance(sites, str | os.PathLike):
        sites = [sites]
    if not isinstance(sites, Iterable):
        raise UsageError(f"sites must be addresses or a file, not {type(sites).__name__}")
    return _results(Job(read_inputs(sites), options))


def _results(job: Job) -> Generator[SiteResult, None, None]:
    with closing(Journal("", job.name)) as journal:
        yield from job.results(journal)
