"""What a dry run tells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fetchonce.core.units import format_duration
from fetchonce.core.wording import counted

if TYPE_CHECKING:
    from fetchonce.pipeline.job import Job
    from fetchonce.pipeline.summary import ItemSummary


def forecast(job: Job) -> Iterator[str]:
    """The lines, for a job whose dry run is over."""
    summary = job.summary
    for item, counts in zip(job.config.items, summary.items, strict=True):
        yield f"{item.index + 1}. {item.method} {counts.uri}"
        yield f"   {_requests(counts)}"
    yield ""
    if job.config.skip_fetch or job.plan.offline:
        yield f"No requests, because of {'skipFetch' if job.config.skip_fetch else 'offline'}."
        return
    is_open = any(counts.depends_on or counts.has_more_pages for counts in summary.items)
    total = "At least " * is_open + counted(summary.skipped, "request")
    interval = job.plan.interval
    if not (interval or job.plan.settings.options.rate):
        yield f"{total}, with no rate limit."
        return
    rate = f"{60 / interval:g} a minute" if interval else "this rate"
    yield f"{total}, which at {rate} will take {format_duration(_seconds(job))}" + (
        " or more." if is_open else "."
    )


def _requests(counts: ItemSummary) -> str:
    facts = [counted(counts.skipped, "request")] if counts.skipped or not counts.depends_on else []
    if counts.depends_on:
        names = " and ".join(f"{{{name}}}" for name in counts.depends_on)
        facts.append(
            f"{'more' if facts else 'an unknown number of requests'}, depending on {names}"
        )
    if counts.has_more_pages:
        facts.append("more for further pages")
    if counts.existing:
        facts.append(f"{counted(counts.existing, 'file')} already there")
    if counts.failed:
        facts.append(f"{counts.failed:,} that cannot be sent")
    return "; ".join(facts)


def _seconds(job: Job) -> float:
    by_host: Counter[str] = Counter()
    for counts in job.summary.items:
        by_host["/".join(counts.uri.split("/")[:3])] += counts.skipped
    at_host_rate = max(by_host.values()) * job.plan.settings.options.rate
    return max(job.summary.skipped * job.plan.interval, at_host_rate)
