"""The `roadworks` command."""

import json
import signal
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.runs import Run
from roadworks_pipelines.backends.local import run_locally
from roadworks_pipelines.cli import display, tracking
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.launching import check_data, new_rerun, new_run
from roadworks_pipelines.cli.outcome import Outcome, outcome_of
from roadworks_pipelines.cli.planning import forecast
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes import build_graph

app = typer.Typer(
    help="From driving logs to a trained policy, and a score that can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[OVERRIDE]...", help="Such as profile=small or posttrain.lr=1e-4."),
]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run id, or latest.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
StoreUri = Annotated[
    str | None, typer.Option("--store", help="The store.uri of the runs, if not the default.")
]


@app.command()
def run(overrides: Overrides = None, as_json: Json = False) -> None:
    """Run a recipe on this machine, reusing what the store already has."""
    _run_here(*new_run(compose_config(overrides or []), overrides or []), as_json)


@app.command()
def plan(overrides: Overrides = None, as_json: Json = False) -> None:
    """Show the graph, what would be reused, and why the rest would run."""
    config = compose_config(overrides or [])
    check_data(config)
    forecasts = forecast(Store(config.store), build_graph(config))
    if as_json:
        steps = [asdict(step) for step in forecasts]
        print(json.dumps({"steps": steps, "config": config.model_dump(mode="json")}))
    else:
        display.show_forecasts(forecasts)


@app.command()
def rerun(
    run: RunName,
    step: str,
    overrides: Overrides = None,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also what follows.")] = False,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Run one step again, with today's code, on a run's recorded inputs."""
    _run_here(*new_rerun(_open(run, store), step, overrides or [], downstream), as_json)


@app.command()
def runs(
    count: Annotated[int, typer.Option(min=1)] = 20, store: StoreUri = None, as_json: Json = False
) -> None:
    """List the newest runs."""
    newest = Run.newest(Store(StoreConfig(uri=store)), count)
    outcomes = [outcome_of(run, with_report=False) for run in newest]
    if as_json:
        print(json.dumps({"runs": [outcome.model_dump(mode="json") for outcome in outcomes]}))
    else:
        display.show_runs(outcomes)


@app.command()
def status(run: RunName = "latest", store: StoreUri = None, as_json: Json = False) -> None:
    """Show a run's steps and scores."""
    _show(outcome_of(_open(run, store)), as_json)


@app.command()
def logs(
    run: RunName = "latest",
    step: Annotated[str | None, typer.Argument(help="By default, every step.")] = None,
    store: StoreUri = None,
) -> None:
    """Print what a step printed. For a reused step, that is from the run that made its result."""
    opened = _open(run, store)
    for task in [opened.task(step)] if step else opened.record.tasks:
        if (log := opened.log(task.name)) and step is None:
            print(f"== {task.name}")
        print(log.decode(errors="replace"), end="")


@app.command()
def sync(run: RunName = "latest", store: StoreUri = None) -> None:
    """Copy a run from the store into MLflow, such as one that ran while the server was down."""
    raise typer.Exit(tracking.sync(_open(run, store)))


@app.command()
def ui(port: int = 5000) -> None:
    """Serve MLflow's pages on this machine."""
    tracking.serve_ui(port)


def _open(run: str, store: str | None) -> Run:
    return Run.open(Store(StoreConfig(uri=store)), run)


def _run_here(run: Run, graph: Graph, as_json: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tracking.mirrored(run), display.following(run) as show:
            misconfigured = run_locally(run, graph, on_tick=show)
    except KeyboardInterrupt:
        misconfigured = False
    outcome = outcome_of(run)
    _show(outcome, as_json)
    if outcome.status != "succeeded":
        raise typer.Exit((UsageError if misconfigured else RoadworksError).exit_status)


def _show(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print(outcome.model_dump_json())
    else:
        display.show_outcome(outcome)
    display.show_errors(outcome)


def main() -> None:
    try:
        app()
    except RoadworksError as error:
        display.stderr.print(str(error), style="red", soft_wrap=True)
        sys.exit(error.exit_status)
