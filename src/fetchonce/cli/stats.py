"""`fetchonce stats`: how much the cache holds, by host and by age."""

from __future__ import annotations

import argparse
import sys
from math import ceil
from typing import TYPE_CHECKING

from fetchonce.cli import looking
from fetchonce.cli.looking import say
from fetchonce.cli.main import DONE
from fetchonce.core.units import format_size

if TYPE_CHECKING:
    from fetchonce.client.inspection.stats import Stats

_LABEL_WIDTH, _BAR_WIDTH = 28, 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS]"
    looking.add_cache_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    stats = looking.open_cache(arguments).stats()
    if arguments.json:
        looking.print_json(stats._asdict() | {"hosts": [host._asdict() for host in stats.hosts]})
        return DONE
    say(f"cache    {stats.location}")
    say(f"entries  {stats.entries:,}")
    say(f"bodies   {format_size(stats.size)}")
    say(f"stored   {format_size(stats.stored_size)}, compressed and with headers")
    limit = format_size(stats.max_size)
    say(f"in all   {format_size(stats.total_size)} with indexes; max_size is {limit}")
    if stats.entries:
        _print_hosts(stats)
        ages = [(age, f"{count:>11,}", count) for age, count in stats.ages.items()]
        _print_bars("By age", f"{'entries':>11}", ages)
    return DONE


def _print_hosts(stats: Stats) -> None:
    hosts: list[tuple[str, int, int]] = list(stats.hosts)
    if (others := stats.entries - sum(host.entries for host in stats.hosts)) > 0:
        size = stats.stored_size - sum(host.stored_size for host in stats.hosts)
        hosts.append(("all others", others, size))
    rows = [(host, f"{count:>11,}{format_size(size):>12}", size) for host, count, size in hosts]
    _print_bars("By host", f"{'entries':>11}{'stored':>12}", rows)


def _print_bars(title: str, heads: str, rows: list[tuple[str, str, int]]) -> None:
    """Each row has a label, its figures, and the amount that its bar shows."""
    is_terminal = sys.stdout.isatty()
    block = "█" if is_terminal and looking.harmless("█") == "█" else "#"
    most = max(1, *(amount for _, _, amount in rows))
    say()
    say(f"{title:<{_LABEL_WIDTH + 2}}{heads}", looking.BOLD)
    for label, figures, amount in rows:
        if is_terminal and len(label) > _LABEL_WIDTH:
            label = "..." + label[3 - _LABEL_WIDTH :]
        line = looking.harmless(f"  {label:<{_LABEL_WIDTH}}{figures}")
        bar = block * ceil(_BAR_WIDTH * amount / most)
        print(f"{line}  {looking.styled(bar, looking.CYAN)}" if bar else line)
