"""`roadworks compare` and `roadworks leaderboard`."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from roadworks.errors import UsageError
from roadworks.reporting.figures import counted, duration, interval, number, signed, signed_interval
from roadworks.reporting.summaries import FEW_LOGS, Board, Comparison, Leaderboard, Request, Side
from roadworks.store.config import StoreConfig
from roadworks.store.results import Difference
from roadworks_pipelines.cli.display import plain_table, stdout, styled
from roadworks_pipelines.cli.options import Json, StoreUri

app = typer.Typer()
Page = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="The page, by default in $ROADWORKS_HOME/reports."),
]


@app.command()
def compare(
    baseline: Annotated[str, typer.Argument(help="RUN[:STAGE], by default its last stage.")],
    candidate: Annotated[str, typer.Argument(help="RUN[:STAGE].")],
    videos: Annotated[int, typer.Option(min=0, help="For each built-in benchmark.")] = 4,
    page: Page = None,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Show whether the candidate is better than the baseline, where, and on what evidence."""
    names, place = [baseline, candidate], StoreConfig(uri=store)
    answer = _ask(Request(command="compare", store=place, names=names, videos=videos, page=page))
    if as_json:
        print(answer, end="")
    else:
        _show_comparison(Comparison.model_validate_json(answer))


@app.command()
def leaderboard(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN[:STAGE]]...", help="By default, the newest.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="How many of the newest runs.")] = 100,
    page: Page = None,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Rank runs on each benchmark and across them, as a table, a page and a CSV file."""
    names, place = runs or [], StoreConfig(uri=store)
    answer = _ask(Request(command="leaderboard", store=place, names=names, count=count, page=page))
    if as_json:
        print(answer, end="")
    else:
        _show_leaderboard(Leaderboard.model_validate_json(answer))


def _ask(request: Request) -> str:
    """In a process of its own, since the command line loads no numerical library."""
    if request.page and request.page.suffix != ".html":
        raise UsageError(f"--output names a page, such as result.html, and not {request.page}.")
    command = [sys.executable, "-P", "-m", "roadworks.review", request.model_dump_json()]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise typer.Exit(max(done.returncode, 1))
    return done.stdout


def _show_comparison(comparison: Comparison) -> None:
    """The details come first, so that the result stays on the screen."""
    for name, found in comparison.benchmarks.items():
        failures = {f"% {reason}": one for reason, one in found.by_failure.items()}
        _show_differences(name, found.by_scene_type | failures)
    lines = [
        f"Baseline:  {_about(comparison.baseline)}",
        f"Candidate: {_about(comparison.candidate)}",
    ]
    lines += [f"{name}: {change}" for name, change in comparison.settings.items()]
    stdout.print(*lines, comparison.data_sentence, "", sep="\n", soft_wrap=True)
    for name, found in comparison.benchmarks.items():
        one = found.difference
        stdout.print(Text.assemble((name, "bold"), ": the candidate is ", styled(one.finding)))
        stdout.print(
            f"  {signed(one.mean)} {one.metric} (95 % interval: {signed_interval(one) or 'none'}), "
            f"from {number(one.baseline)} to {number(one.candidate)}\n"
            f"  It wins {one.wins} and loses {one.losses} of {counted(one.scenes, 'scene')}."
        )
        for warning in found.warnings:
            stdout.print(f"  {warning}", style="yellow", soft_wrap=True)
    refusals = (f"{name}: not compared. {why}" for name, why in comparison.refused.items())
    for note in (*refusals, *comparison.caveats):
        stdout.print(note, style="yellow", soft_wrap=True)
    stdout.print(f"\nPage: {comparison.page}", soft_wrap=True)


def _show_differences(heading: str, differences: Mapping[str, Difference]) -> None:
    table = plain_table(heading, "from", "to", "change", "95 % interval", "won:lost")
    for name, one in differences.items():
        span = signed_interval(one) if one.logs >= FEW_LOGS else f"only {counted(one.logs, 'log')}"
        cells = number(one.baseline), number(one.candidate), signed(one.mean), span
        table.add_row(name, *cells, f"{one.wins}:{one.losses}")
    if differences:
        stdout.print(table, "")


def _about(side: Side) -> str:
    return " ".join([side.name, *_options(side), *side.overrides])


def _options(side: Side | None) -> list[str]:
    return [f"with {side.options}"] if side and side.options else []


def _show_leaderboard(found: Leaderboard) -> None:
    for board in found.boards:
        _show_board(board)
    if found.overall:
        table = plain_table("across benchmarks", "mean rank", "overrides")
        for one in found.overall:
            apart = "" if one.group == "ranked" else f"({one.group}) "
            overrides = apart + " ".join([*_options(one.side), *one.side.overrides])
            table.add_row(f"{one.rank} {one.side.name}", number(one.mean_rank), overrides)
        stdout.print(table, "")
    stdout.print(f"Page: {found.page}\nCSV: {found.csv}", soft_wrap=True)


def _show_board(board: Board) -> None:
    stdout.print(Text.assemble((board.benchmark, "bold"), f": {board.about}"), soft_wrap=True)
    table = plain_table("policy", "mean", "95 % interval", "training")
    for one in board.standings:
        level = one.against_first and one.against_first.finding == "not distinguishable"
        remarks = [one.group] * (one.group != "ranked") + ["near first"] * bool(level)
        remarks += _options(one.side)
        remarks += [f"{counted(one.leaks, 'scene')} met in training"] * bool(one.leaks)
        took = duration(one.side.training_s) if one.side else ""
        name, score = f"{one.rank or ' '} {one.name}", one.score
        if remarks:  # a run's name leaves no room beside it in 80 columns
            name += ("\n  " if one.side else " ") + f"({', '.join(remarks)})"
        table.add_row(name, number(score.mean), interval(score), took)
    for result in board.published:
        table.add_row(f"  {result.policy} (published)", number(result.mean))
    stdout.print(table)
    for result in board.published:
        stdout.print(f"{result.policy}: {result.source}", style="dim", soft_wrap=True)
    stdout.print()
