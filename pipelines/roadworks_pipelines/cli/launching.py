"""From a config to the record of a new run."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from roadworks.errors import UsageError
from roadworks.logs.catalog import find_logs, require_roles, source_roots
from roadworks.steps.gate import inputs_of
from roadworks.store.artifacts import Store, unique_name
from roadworks.store.code import code_identity
from roadworks.store.runs import Backend, Run, RunRecord, StepRecord
from roadworks.tracking.lock import RUN_STARTS, exclusively
from roadworks_pipelines.cli.compose import amend_config
from roadworks_pipelines.cli.planning import changed_settings
from roadworks_pipelines.graph import Graph, steps_named
from roadworks_pipelines.recipes import build_graph
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.variants import members


@dataclass(frozen=True)
class Launch:
    """A run that is checked, and not yet recorded."""

    config: RunConfig
    graph: Graph
    overrides: Sequence[str]
    forced: Sequence[str] = ()
    left_out: Sequence[str] = ()
    kept: Mapping[str, StepRecord] = field(default_factory=dict)
    rerun_of: str | None = None
    id: str = field(default_factory=unique_name)

    def record(
        self, store: Store, backend: Backend = "local", cluster: dict[str, Any] | None = None
    ) -> Run:
        record = RunRecord(
            id=self.id,
            created=time.time(),
            overrides=tuple(self.overrides),
            config=self.config.model_dump(mode="json"),
            tasks=tuple(step.task for step in self.graph.steps.values()),
            forced=tuple(self.forced),
            left_out=tuple(self.left_out),
            rerun_of=self.rerun_of,
            code_version=_code_version(),
            backend=backend,
            cluster=cluster,
            variants=self.graph.variants,
        )
        try:
            with exclusively(store.files, RUN_STARTS):
                run = Run.create(store, record)
        except OSError as error:
            raise UsageError(f"Cannot write to {store.files.uri()}: {error.strerror}.") from None
        skipped = dict.fromkeys(self.left_out, StepRecord(status="skipped"))
        for name, step in (skipped | dict(self.kept)).items():
            run.note(name, step)
        return run


def check_inputs(config: RunConfig, graph: Graph) -> None:
    """Finds a missing folder, an empty split or a mistyped plug-in before anything runs."""
    distinct = {member.data.model_dump_json(): member.data for member in members(config).values()}
    for data in distinct.values():
        roots = source_roots(data, generated=None)
        found, rejected = find_logs(data, roots)
        if roots.keys() == data.sources.keys():
            require_roles((role for log in found for role in log.roles), rejected)
    check_plug_ins(graph)


def check_plug_ins(graph: Graph) -> None:
    code_identity(module for step in graph.steps.values() for module in step.modules)


def first_launch(config: RunConfig, overrides: Sequence[str], force: str | None = None) -> Launch:
    graph = build_graph(config)
    return Launch(config, graph, overrides, steps_named(force, graph.steps) if force else ())


def relaunch(old: Run, step: str, overrides: Sequence[str], downstream: bool) -> Launch:
    """`step` is forced, and what does not follow from it keeps `old`'s results."""
    config = amend_config(old.record.config | {"store": old.store.config.model_dump()}, overrides)
    if config.store.uri != old.store.config.uri:
        raise UsageError("A rerun stays in its store. To name that store, use --store.")
    graph = build_graph(config)
    forced = steps_named(step, graph.steps)
    affected = graph.downstream(forced)
    _refuse_changes_outside(affected, graph, old, step)
    for name in forced:
        inputs_of(old, graph.steps[name].task)
    kept = {
        name: StepRecord(status="cached", key=before.key, artifact=before.artifact)
        for name, before in old.steps().items()
        if before.artifact and name in graph.steps.keys() - affected
    }
    running = affected if downstream else forced
    left_out = [name for name in graph.steps if name not in kept and name not in running]
    return Launch(
        config, graph, [*old.record.overrides, *overrides], forced, left_out, kept, old.id
    )


def adopted(run: Run) -> Launch:
    """A run that was recorded on another machine, with its graph built anew by this code."""
    if any(step.started for step in run.steps().values()):
        raise UsageError(f"The run {run.id} has started before. Empty `run` to start a new one.")
    record = run.record
    config = amend_config(record.config, [])
    graph, rerun_of = build_graph(config), record.rerun_of
    return Launch(
        config, graph, record.overrides, record.forced, record.left_out, {}, rerun_of, run.id
    )


def _refuse_changes_outside(affected: set[str], graph: Graph, old: Run, step: str) -> None:
    """The new run's config must describe the results that it keeps."""
    for task in old.record.tasks:
        if task.name in graph.steps and task.name not in affected:
            for change in changed_settings(graph.steps[task.name], task.hashed_config):
                raise UsageError(
                    f"{change} would change {task.name}, which a rerun of {step} keeps as it is. "
                    f"Rerun {task.name} with --downstream, or use `roadworks run`."
                )


def _code_version() -> str:
    """The release, and the commit if this is a checkout."""
    checkout = Path(__file__).parents[3]
    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            describe = ["git", "-C", str(checkout), "describe", "--always", "--dirty"]
            commit = subprocess.check_output(describe, text=True, stderr=subprocess.DEVNULL)
            return f"{version('roadworks')}+{commit.strip()}"
    return version("roadworks")
