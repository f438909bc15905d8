"""A sweep's table as a page."""

from collections.abc import Sequence

from roadworks.reporting.pages import render
from roadworks.store.sweep_table import SweepRow, SweepTable


def sweep_page(title: str, table: SweepTable) -> str:
    return render("sweep.html", {"title": title, "table": table, "reach": _reach})


def _reach(rows: Sequence[SweepRow]) -> float:
    """How far from zero a chart of these differences must go."""
    differences = (row.difference for row in rows if row.difference)
    ends = (abs(end or 0) for one in differences for end in (one.low, one.mean, one.high))
    return max(ends, default=0) or 1.0
