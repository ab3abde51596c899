"""A benchmark's results, and the table that shows them.

A suite is a module of `suites/` with a list `MEASUREMENTS`. Each is a function that takes an empty
folder and whether to be quick, and gives rows.
"""

from dataclasses import dataclass, field


@dataclass
class Row:
    """One figure, of which less is better."""

    name: str
    unit: str
    ours: float
    peers: dict[str, float] = field(default_factory=dict)
    target: float | None = None
    """How many times better than the best peer it should be."""
    at_most: float | None = None
    note: str = ""
    floor: float | None = None
    """The same job in the same run with none of fetchonce's code, only the libraries it needs."""

    @property
    def ratio(self):
        return min(self.peers.values()) / self.ours if self.peers and self.ours else None

    @property
    def verdict(self):
        if self.target is not None:
            if self.ratio is not None and self.ratio >= self.target:
                return f"{self.target:.3g}×: met"
            allowed = self.floor and min(self.peers.values()) / self.floor
            bound = f"; the floor gives {allowed:.2f}×" if allowed else ""
            return f"{self.target:.3g}×: MISSED{bound}"
        if self.at_most is not None:
            return f"≤ {_figure(self.at_most)}: {'met' if self.ours <= self.at_most else 'MISSED'}"
        return ""


def tenfold_row(name, usual, large, note):
    """What an item costs in a job of ten times the size, given the cost of each whole job."""
    return Row(name, "×", large / 10 / usual, at_most=1.2, note=note)


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(rows):
    lines = [["", "fetchonce", "Compared with", "Ratio", "Target", "Notes"], ["---"] * 6]
    for row in rows:
        peers = sorted(row.peers.items(), key=lambda peer: peer[1])
        lines.append(
            [
                row.name,
                f"{_figure(row.ours)} {row.unit}".strip(),
                "; ".join(f"{name} {_figure(value)}" for name, value in peers),
                "" if row.ratio is None else f"{row.ratio:.2f}×",
                row.verdict,
                "; ".join(filter(None, [row.floor and f"Floor {_figure(row.floor)}", row.note])),
            ]
        )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
