"""Turns a config into the record of a new run."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from roadworks.errors import UsageError
from roadworks.logs.catalog import find_logs, require_roles, source_roots
from roadworks.steps.gate import inputs_of
from roadworks.store.artifacts import Store, unique_name
from roadworks.store.code import code_identity
from roadworks.store.runs import Run, RunRecord, StepRecord
from roadworks_pipelines.cli.compose import amend_config
from roadworks_pipelines.cli.planning import changed_settings
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes import build_graph
from roadworks_pipelines.recipes.config import RunConfig


def check_data(config: RunConfig) -> None:
    """Finds a missing folder or an empty split before anything runs."""
    roots = source_roots(config.data, generated=None)
    found, rejected = find_logs(config.data, roots)
    if roots.keys() == config.data.sources.keys():
        require_roles((role for log in found for role in log.roles), rejected)


def new_run(config: RunConfig, overrides: Sequence[str]) -> tuple[Run, Graph]:
    check_data(config)
    graph = build_graph(config)
    return _create(Store(config.store), _record(config, graph, overrides)), graph


def new_rerun(old: Run, step: str, overrides: Sequence[str], downstream: bool) -> tuple[Run, Graph]:
    """A run in which `step` is forced, and what does not follow from it keeps `old`'s results."""
    config = amend_config(old.record.config, overrides)
    config = config.model_copy(update={"store": old.store.config})
    graph = build_graph(config)
    forced = graph.named(step)
    affected = graph.downstream(forced)
    _refuse_changes_outside(affected, graph, old, step)
    for name in forced:
        inputs_of(old, graph.steps[name].task)

    update = {"forced": tuple(forced), "rerun_of": old.id}
    record = _record(config, graph, [*old.record.overrides, *overrides]).model_copy(update=update)
    run = _create(old.store, record)
    for name in graph.steps.keys() - (affected if downstream else set(forced)):
        before = old.step(name)
        if name in affected or before.artifact is None:
            run.note(name, StepRecord(status="skipped"))
        else:
            run.note(name, StepRecord(status="cached", key=before.key, artifact=before.artifact))
    return run, graph


def _refuse_changes_outside(affected: set[str], graph: Graph, old: Run, step: str) -> None:
    """The new run's config must describe the results that it keeps."""
    for task in old.record.tasks:
        if task.name in graph.steps and task.name not in affected:
            for change in changed_settings(graph.steps[task.name], task.hashed_config):
                raise UsageError(
                    f"{change} would change {task.name}, which a rerun of {step} keeps as it is. "
                    f"Rerun {task.name} with --downstream, or use `roadworks run`."
                )


def _record(config: RunConfig, graph: Graph, overrides: Sequence[str]) -> RunRecord:
    tasks = tuple(step.task for step in graph.steps.values())
    code_identity(
        module for task in tasks for module in task.modules
    )  # a mistyped plug-in fails here
    return RunRecord(
        id=unique_name(),
        created=time.time(),
        overrides=tuple(overrides),
        config=config.model_dump(mode="json"),
        tasks=tasks,
        code_version=_code_version(),
    )


def _create(store: Store, record: RunRecord) -> Run:
    try:
        return Run.create(store, record)
    except OSError as error:
        raise UsageError(
            f"Cannot write to the store {store.files.uri()}: {error.strerror}."
        ) from None


def _code_version() -> str:
    """The release, and the commit if this is a checkout."""
    checkout = Path(__file__).parents[3]
    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            describe = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
            commit = subprocess.check_output(describe, text=True, stderr=subprocess.DEVNULL)
            return f"{version('roadworks')}+{commit.strip()}"
    return version("roadworks")
