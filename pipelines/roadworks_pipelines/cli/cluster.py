"""The commands that talk to a cluster."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer
import yaml

from roadworks.errors import RoadworksError, UsageError
from roadworks.settings import validated
from roadworks.store.artifacts import Store
from roadworks.store.files import in_s3
from roadworks.store.runs import EngineJob, Run
from roadworks_pipelines.backends.config import ClusterConfig
from roadworks_pipelines.backends.engine import JobState, close_record, engine_of, open_engine
from roadworks_pipelines.backends.pods import Pipeline
from roadworks_pipelines.cli import display, options
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.launching import Launch, first_launch
from roadworks_pipelines.cli.options import Backend, ClusterFile, EngineName, Json, Overrides
from roadworks_pipelines.cli.outcome import outcome_of

app = typer.Typer()


@app.command()
def compile(
    backend: EngineName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")],
    overrides: Overrides = None,
    cluster: ClusterFile = None,
) -> None:
    """Write the pipeline for an engine."""
    pipeline = _pipeline(_launch(overrides), read_cluster(cluster))
    for problem in pipeline.unreachable():
        display.stderr.print(f"Warning: {problem}", style="yellow", soft_wrap=True)
    compiled = open_engine(backend.value, pipeline.cluster).compile(pipeline)
    try:
        output.write_text(compiled)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}.") from None


@app.command()
def submit(
    backend: Backend,
    overrides: Overrides = None,
    cluster: ClusterFile = None,
    as_json: Json = False,
) -> None:
    """Start a run on a cluster."""
    submit_launch(_launch(overrides), backend, read_cluster(cluster), as_json)


@app.command()
def schedule(
    backend: Backend,
    overrides: Overrides = None,
    cron: Annotated[str, typer.Option(help="Five fields, in UTC.")] = "0 2 * * *",
    name: Annotated[str | None, typer.Option(help="By default <cluster.name>-nightly.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="End the schedule.")] = False,
    cluster: ClusterFile = None,
) -> None:
    """Retrain, evaluate and promote every night. This replaces a schedule of the same name."""
    settings = read_cluster(cluster)
    renamed = settings.model_dump() | {"name": name or f"{settings.name}-nightly"}
    settings = validated(ClusterConfig, renamed, "cluster")
    engine = open_engine(backend.value, settings)
    if remove:
        engine.unschedule()
        display.stdout.print(f"Removed the schedule {settings.name}.")
        return
    if len(cron.split()) != 5:
        raise UsageError(f"--cron takes five fields, such as '0 2 * * *', and not {cron!r}.")
    pipeline = _pipeline(_launch(["promote.enabled=true", *(overrides or [])]), settings)
    engine.schedule(_reachable(pipeline), cron)
    display.stdout.print(f"Scheduled {settings.name} for {cron} (UTC).")


@app.command()
def cancel(run: options.RunName, store: options.StoreUri = None) -> None:
    """Stop a run on a cluster. A later run resumes its training from the last saved state."""
    opened = options.open_run(run, store)
    if opened.record.backend == "local":
        raise UsageError(f"{opened.id} is a local run: Ctrl-C in its terminal stops it.")
    job, engine = opened.job(), engine_of(opened)
    if job is None or not job.name or engine.state(job.name).ended:
        raise UsageError(f"{opened.id} is not running.")
    engine.cancel(job.name)
    close_record(opened, interrupted=True)
    display.stdout.print(f"Cancelled {opened.id}.")


@app.command()
def doctor(
    backend: Backend,
    overrides: Overrides = None,
    cluster: ClusterFile = None,
    as_json: Json = False,
) -> None:
    """Check that the cluster, the store and MLflow could carry this run."""
    pipeline = _reachable(_pipeline(_launch(overrides), read_cluster(cluster)))
    engine = open_engine(backend.value, pipeline.cluster)
    from roadworks_pipelines.backends.checks import examine  # needs the extra, as engines do

    tracking_url = pipeline.cluster.mlflow_url or os.environ.get("MLFLOW_TRACKING_URI")
    findings = [asdict(finding) for finding in examine(pipeline, engine, tracking_url)]
    if as_json:
        print(json.dumps({"checks": findings}))
    else:
        display.show_findings(findings)
    if any(finding["status"] == "failed" for finding in findings):
        raise typer.Exit(RoadworksError.exit_status)


def submit_launch(
    launch: Launch, backend: EngineName, cluster: ClusterConfig, as_json: bool
) -> None:
    pipeline, engine = _reachable(_pipeline(launch, cluster)), open_engine(backend.value, cluster)
    if backend == "argo":
        from roadworks_pipelines.backends.kube import pinned_to_context

        pipeline = replace(pipeline, cluster=(cluster := pinned_to_context(cluster)))
    if not in_s3(pipeline.store) and not Path(pipeline.store).is_dir():
        raise UsageError(f"The run is recorded from this machine, which has no {pipeline.store}.")
    run = launch.record(Store(launch.config.store), backend.value, cluster.model_dump(mode="json"))
    try:
        job = engine.submit(pipeline, run.id)
    except BaseException:
        close_record(run, interrupted=True)
        raise
    run.note_job(EngineJob(name=job))
    if as_json:
        print(outcome_of(run).model_dump_json())
    else:
        display.stdout.print(f"Run {run.id} is the {backend} job {job}.", soft_wrap=True)
        display.stdout.print(f"roadworks status {run.id} --store {pipeline.store}", soft_wrap=True)


def ask_engine(run: Run) -> JobState | None:
    """Closes the record of a run whose job ended without doing so."""
    if (job := run.job()) is None or job.ended:
        return None
    try:
        state = engine_of(run).state(job.name)
    except RoadworksError as error:
        return JobState("Unknown", str(error), ended=False)
    if state.ended:
        close_record(run, interrupted=True)
    return state


def read_cluster(path: Path | None) -> ClusterConfig:
    if path is None:
        return ClusterConfig()
    try:
        values = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict) or "cluster" not in values:
        raise UsageError(f"{path} has no top-level key `cluster`.")
    return validated(ClusterConfig, values["cluster"], "cluster")


def _launch(overrides: Sequence[str] | None) -> Launch:
    return first_launch(compose_config(overrides or []), overrides or [])


def _pipeline(launch: Launch, cluster: ClusterConfig) -> Pipeline:
    config = launch.config.model_dump(mode="json")
    return Pipeline(launch.graph, config, tuple(launch.overrides), cluster)


def _reachable(pipeline: Pipeline) -> Pipeline:
    for problem in pipeline.unreachable():
        raise UsageError(problem)
    return pipeline
