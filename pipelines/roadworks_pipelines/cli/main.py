"""The `roadworks` command."""

import json
import sys
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from roadworks.errors import RoadworksError
from roadworks.store.artifacts import Store
from roadworks.store.runs import Run
from roadworks_pipelines.backends.config import ClusterConfig
from roadworks_pipelines.cli import (
    bench,
    display,
    gc,
    lineage,
    mlflow_ui,
    models,
    review,
    serve,
    tracking,
)
from roadworks_pipelines.cli import cluster as on_cluster
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.launching import check_inputs, first_launch, relaunch
from roadworks_pipelines.cli.options import (
    ClusterFile,
    EngineName,
    Json,
    Overrides,
    RunName,
    StoreUri,
    open_run,
    open_store,
)
from roadworks_pipelines.cli.outcome import outcome_of
from roadworks_pipelines.cli.planning import forecast
from roadworks_pipelines.cli.running import run_here, show
from roadworks_pipelines.graph import steps_named
from roadworks_pipelines.recipes import build_graph

app = typer.Typer(
    help="From driving logs to a trained policy, and a score that can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(on_cluster.app)
app.add_typer(models.app)
app.add_typer(bench.app)
app.add_typer(review.app)
app.add_typer(lineage.app)
app.add_typer(gc.app)
app.add_typer(mlflow_ui.app)
app.add_typer(serve.app, name="serve")


@app.command()
def run(overrides: Overrides = None, as_json: Json = False) -> None:
    """Run a recipe on this machine, reusing what the store already has."""
    with tracking.head_start(overrides or []) as follower:
        launch = first_launch(compose_config(overrides or []), overrides or [])
        check_inputs(launch.config, launch.graph)
        run_here(launch, as_json, follower)


@app.command()
def plan(overrides: Overrides = None, as_json: Json = False) -> None:
    """Show the graph, what would be reused, and why the rest would run."""
    config = compose_config(overrides or [])
    check_inputs(config, graph := build_graph(config))
    forecasts = forecast(Store(config.store), graph)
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
    backend: Annotated[
        Literal["local", "argo", "kubeflow"] | None, typer.Option(help="By default, the run's own.")
    ] = None,
    cluster: ClusterFile = None,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Run one step again, with today's code, on a run's recorded inputs."""
    old = open_run(run, store)
    launch, backend = (
        relaunch(old, step, overrides or [], downstream),
        backend or old.record.backend,
    )
    if backend == "local":
        run_here(launch, as_json)
        return
    recorded = ClusterConfig.model_validate(old.record.cluster or {})
    settings = on_cluster.read_cluster(cluster) if cluster else recorded
    on_cluster.submit_launch(launch, EngineName(backend), settings, as_json)


@app.command()
def runs(
    count: Annotated[int, typer.Option(min=1)] = 20, store: StoreUri = None, as_json: Json = False
) -> None:
    """List the newest runs."""
    newest = Run.newest(open_store(store), count)
    outcomes = [outcome_of(run, with_report=False) for run in newest]
    if as_json:
        print(json.dumps({"runs": [outcome.model_dump(mode="json") for outcome in outcomes]}))
    else:
        display.show_runs(outcomes)


@app.command()
def status(run: RunName = "latest", store: StoreUri = None, as_json: Json = False) -> None:
    """Show a run's steps and scores."""
    opened = open_run(run, store)
    engine = on_cluster.ask_engine(opened)
    show(outcome_of(opened).model_copy(update={"engine": engine}), as_json)


@app.command()
def logs(
    run: RunName = "latest",
    step: Annotated[str | None, typer.Argument(help="By default, every step.")] = None,
    store: StoreUri = None,
) -> None:
    """Print what a step printed. For a reused step, that is from the run that made its result."""
    opened = open_run(run, store)
    names = [task.name for task in opened.record.tasks]
    names = steps_named(step, names) if step else names
    for name in names:
        if (log := opened.log(name)) and len(names) > 1:
            print(f"== {name}")
        print(log.decode(errors="replace"), end="")


def main() -> None:
    try:
        app()
    except RoadworksError as error:
        display.stderr.print(str(error), style="red", soft_wrap=True)
        sys.exit(error.exit_status)
