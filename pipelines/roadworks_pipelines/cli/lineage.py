"""`roadworks lineage`: from a run's scores back to its logs, by the store alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from rich.table import Table

from roadworks.lineage.trace import Lineage, Origin, trace
from roadworks_pipelines.cli.display import stdout
from roadworks_pipelines.cli.options import Json, RunName, StoreUri, open_run

app = typer.Typer()


@app.command()
def lineage(
    run: RunName = "latest",
    logs: Annotated[bool, typer.Option("--logs", help="List each log, as --json does.")] = False,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Trace a run's scores through checkpoints, caches and data versions to logs and code."""
    found = trace(open_run(run, store))
    if as_json:
        print(found.model_dump_json())
    else:
        _show(found, logs)


def _show(found: Lineage, with_logs: bool) -> None:
    origins: dict[Origin, str] = {}

    def made(origin: Origin) -> str:
        return origins.setdefault(origin, f"[{len(origins) + 1}]")

    stdout.print(f"Run {found.run}")
    _section(
        ("score", "mean", "checkpoint", "scenes of", "made by"),
        (
            (
                f"{one.benchmark}, {one.policy}",
                "none" if one.mean is None else f"{one.mean:.2f} {one.metric}",
                "\n".join(map(_short, one.checkpoints)),
                _short(one.data),
                made(one.made_by),
            )
            for one in found.scores
        ),
    )
    _section(
        ("checkpoint", "stage", "started from", "cache", "made by"),
        (
            (
                _short(digest),
                one.name,
                _start(found, one.start),
                _short(one.cache),
                made(one.made_by),
            )
            for digest, one in found.checkpoints.items()
        ),
    )
    _section(
        ("cache", "training samples", "data", "made by"),
        (
            (_short(digest), str(one.samples), _short(one.data), made(one.made_by))
            for digest, one in found.caches.items()
        ),
    )
    rows = []
    for digest, data in found.data.items():
        splits = Counter((log.name.partition("/")[0], "+".join(log.roles)) for log in data.logs)
        held = [f"{count} in {split} ({roles})" for (split, roles), count in splits.items()]
        rows.append(
            (_short(digest), "\n".join(held) or f"those of {data.name}", made(data.made_by))
        )
    _section(("data", "logs", "made by"), rows)
    _section(
        ("made by", "run", "code", "image"),
        (
            (label, one.run, one.code_version or "unknown", one.image or "none")
            for one, label in origins.items()
        ),
    )
    if with_logs:
        listed = ((digest, log) for digest, data in found.data.items() for log in data.logs)
        print()
        for digest, log in listed:  # too many for a table
            stdout.out(_short(digest), log.digest, "+".join(log.roles), log.name)
    for gap in found.gaps:
        stdout.print(f"\nThe trail ends early: {gap}.", style="yellow", soft_wrap=True)


def _section(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*row)
    if table.rows:
        stdout.print("", table)


def _start(found: Lineage, digest: str) -> str:
    return "initial weights" if digest in found.initial_weights else _short(digest)


def _short(digest: str | None) -> str:
    return digest[:8] if digest else ""
