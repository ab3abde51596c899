"""Download pipelines: a config says what to download, and downloaded data drives more downloads."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from fetchonce.pipeline.errors import ConfigError
from fetchonce.pipeline.summary import ItemSummary, Summary

if TYPE_CHECKING:
    from fetchonce.core.options import OptionArguments

__all__ = ["ConfigError", "ItemSummary", "Summary", "run"]


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    concurrency: int | None = None,
    cluster: str | None = None,
    dry_run: bool = False,
    progress: bool = True,
    **options: Unpack[OptionArguments],
) -> Summary:
    """Run a pipeline, given as the path of a JSON or YAML file or as a dict.

    `concurrency` and `options` override the config's. `cluster` is the URL of a Redis whose
    workers do the downloading. A bad config raises `ConfigError` before anything is fetched. A
    failed download raises nothing: it is counted in the summary, and logged in `error.log`.
    """
    from fetchonce.pipeline.job import Job
    from fetchonce.pipeline.parsing import load_config
    from fetchonce.pipeline.progress import Progress

    job = Job(load_config(config), options, concurrency, cluster, dry_run=dry_run)
    return job.run(Progress(enabled=progress))
