"""`python -m benchmarks.chart FOLDER`: an SVG of the ratios that `--json FOLDER` recorded."""

import json
import sys
from html import escape
from pathlib import Path

from benchmarks.report import Row

WIDTH, LABELS, BARS, LINE, TOP = 780, 400, 320, 22, 40
TIMES = ("µs", "ms", "s")
STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#1f2328}.suite{font-weight:600}"
    ".bar{fill:#2f6fb7}.even{stroke:#1f2328;stroke-dasharray:2 3}"
)


def timed_rows(folder):
    """The times that have a target, each against its fastest peer, by suite."""
    for path in sorted(folder.glob("*.json")):
        rows = [Row(**fields) for fields in json.loads(path.read_text(encoding="utf-8"))]
        rows = [row for row in rows if row.target and row.ratio and row.unit in TIMES]
        if path.stem == "libraries":  # Its other inputs would more than double the chart.
            rows = [row for row in rows if row.name.endswith((", small JSON", ", pages"))]
        lowest = {row.name: row for row in sorted(rows, key=lambda row: -row.ratio)}
        if rows:
            yield path.stem, [row for row in rows if lowest[row.name] is row]


def chart(suites):
    scale = BARS / max(row.ratio for _, rows in suites for row in rows)
    shapes, y = [], TOP
    for suite, rows in suites:
        shapes.append(f'<text class="suite" x="12" y="{y + 14}">{suite}</text>')
        for row in rows:
            name, length = escape(row.name.replace("`", "")), row.ratio * scale
            shapes += [
                f'<text x="{LABELS - 8}" y="{y + 14}" text-anchor="end">{name}</text>',
                f'<rect class="bar" x="{LABELS}" y="{y + 2}" width="{length:.0f}" height="16"/>',
                f'<text x="{LABELS + length + 6:.0f}" y="{y + 14}">{row.ratio:.1f}×</text>',
            ]
            y += LINE
        y += LINE // 2
    title, even = "Times as fast as the fastest peer", f"{LABELS + scale:.0f}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" role="img">',
            f"<title>{title}</title><style>{STYLE}</style>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            f'<text class="suite" x="{LABELS}" y="24">{title} (dotted: 1×)</text>',
            *shapes,
            f'<line class="even" x1="{even}" x2="{even}" y1="{TOP - 4}" y2="{y - 8}"/>',
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(chart(list(timed_rows(Path(sys.argv[1])))))
