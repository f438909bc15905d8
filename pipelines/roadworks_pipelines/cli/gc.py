"""`roadworks gc`: frees space in the store."""

import json
from typing import Annotated

import typer
from rich.filesize import decimal

from roadworks.lineage.garbage import Garbage, find_garbage, remove
from roadworks.reporting.figures import counted
from roadworks_pipelines.cli import display
from roadworks_pipelines.cli.options import Json, StoreUri, open_store

app = typer.Typer()


@app.command()
def gc(
    newest: Annotated[int, typer.Option(min=0, help="Keep this many of the newest runs.")] = 20,
    days: Annotated[float, typer.Option(min=0, help="Keep the runs of this many days.")] = 30,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Keep this run too. Repeatable.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove it.")] = False,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Show what no kept run and no champion needs, and with --yes remove it."""
    opened = open_store(store)
    garbage = find_garbage(opened, newest, days, keep or [])
    sizes = garbage.artifacts | garbage.states
    if not as_json:
        _show(garbage)
    if yes:
        remove(opened, garbage)
    if as_json:
        print(json.dumps({"removed": yes, "bytes": sizes, "kept_runs": garbage.kept_runs}))
    elif not sizes:
        display.stdout.print("There is nothing to remove.")
    else:
        total = decimal(sum(sizes.values()))
        display.stdout.print(f"Freed {total}." if yes else f"--yes would free {total}.")


def _show(garbage: Garbage) -> None:
    runs = counted(len(garbage.known_runs), "run")
    display.stdout.print(f"Keeping all that {len(garbage.kept_runs)} of {runs} need.")
    table = display.plain_table("not needed", "count", "size")
    for kind, (count, size) in garbage.by_kind().items():
        table.add_row(kind, str(count), decimal(size))
    if table.rows:
        display.stdout.print(table)
