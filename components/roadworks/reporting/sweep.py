"""A sweep's table as a page."""

from roadworks.reporting.pages import render
from roadworks.store.sweep_table import SweepTable


def sweep_page(title: str, table: SweepTable) -> str:
    return render("sweep.html", {"title": title, "table": table})
