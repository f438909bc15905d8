"""The record of a run: `runs/<id>/run.json`, and a folder for each of its steps."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from roadworks.errors import UsageError
from roadworks.store.artifacts import FORMAT, Artifact, Store, require_known_format

HEARTBEAT_S = 1.0
_SILENT_FOR_TOO_LONG_S = 120.0
_STAGES = ("train", "adopt")

Backend = Literal["local", "argo", "kubeflow"]
RunStatus = Literal["running", "succeeded", "failed", "interrupted"]


class Task(BaseModel, frozen=True):
    """What one step computes, wherever it runs."""

    name: str
    component: str
    """A module with a function `run(context)`."""
    modules: tuple[str, ...] = ()
    """Those that the component imports by name: a network, a benchmark, a plug-in."""
    config: dict[str, Any]
    hashed_config: dict[str, Any]
    inputs: tuple[str, ...] = ()
    optional_inputs: tuple[str, ...] = ()
    """Steps that it waits for, and does without if they fail."""
    known_as: dict[str, str] = {}
    """For each input that a sweep has renamed, the name that the component and its key use."""
    always_runs: bool = False
    """For a quick step that reads or changes something outside its inputs."""

    @property
    def kind(self) -> str:
        """Such as `train` or `evaluate`, whatever the step is called."""
        return self.component.rpartition(".")[2]

    @property
    def after(self) -> tuple[str, ...]:
        return self.inputs + self.optional_inputs


class Variant(BaseModel, frozen=True):
    """One of the runs that a sweep joins."""

    overrides: tuple[str, ...]
    config: dict[str, Any]
    steps: dict[str, str]
    """For each step, by the name that it would have in a run of its own, its name in the sweep."""


class RunRecord(BaseModel, frozen=True):
    format: int = FORMAT
    id: str
    created: float
    overrides: tuple[str, ...]
    config: dict[str, Any]
    tasks: tuple[Task, ...]
    forced: tuple[str, ...] = ()
    """Steps that run even if their result is in the store."""
    left_out: tuple[str, ...] = ()
    """Steps that a rerun skips on purpose."""
    rerun_of: str | None = None
    code_version: str
    backend: Backend = "local"
    cluster: dict[str, Any] | None = None
    variants: dict[str, Variant] = {}
    """Of a sweep, with the baseline first."""

    def of_variant(self, name: str) -> "RunRecord":
        """As if that variant had run alone."""
        variant, tasks = self.variants[name], {task.name: task for task in self.tasks}
        own = {joined: alone for alone, joined in variant.steps.items()}

        def renamed(steps: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(own[step] for step in steps if step in own)

        def alone(task: Task) -> Task:
            inputs = {key: renamed(getattr(task, key)) for key in ("inputs", "optional_inputs")}
            return task.model_copy(update={"name": own[task.name], "known_as": {}, **inputs})

        shared = (one for one in self.overrides if not one.startswith("sweep="))
        fields = {
            "id": f"{self.id}.{name}",
            "overrides": (*shared, *variant.overrides),
            "config": variant.config,
            "tasks": tuple(alone(tasks[step]) for step in own),
            "forced": renamed(self.forced),
            "left_out": renamed(self.left_out),
            "variants": {},
        }
        return self.model_copy(update=fields)


class EngineJob(BaseModel, frozen=True):
    """The workflow, or pipeline run, that carries a run out on a cluster."""

    name: str
    ended: bool = False


class StepRecord(BaseModel, frozen=True):
    status: Literal["pending", "running", "ran", "cached", "failed", "skipped"] = "pending"
    key: str | None = None
    artifact: str | None = None
    started: float | None = None
    seconds: float = 0.0
    progress: float | None = None
    """From 0 to 1."""
    error: str | None = None
    interrupted: bool = False
    permanent: bool = False
    """It failed for a reason that another try cannot cure."""
    image: str | None = None

    @property
    def finished(self) -> bool:
        return self.status not in ("pending", "running")


@dataclass(frozen=True)
class Run:
    store: Store
    record: RunRecord
    sweep: "Run | None" = None
    """Of a variant, which has no files of its own."""
    names_in_sweep: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def create(cls, store: Store, record: RunRecord) -> "Run":
        store.files.write(f"runs/{record.id}/run.json", record.model_dump_json(indent=1).encode())
        return cls(store, record)

    @classmethod
    def open(cls, store: Store, name: str) -> "Run":
        """`name` is a run id or `latest`, with `.VARIANT` for one variant of a sweep."""
        known, (wanted, dot, variant) = store.files.children("runs"), name.partition(".")
        for run_id in known[::-1] if wanted == "latest" else {wanted} & set(known):
            run = cls._read(store, run_id)
            if run is not None and (not dot or run.record.variants):
                return run.variant(variant) if dot else run
        what = "runs yet" if name == "latest" else f"{'sweep' if dot else 'run'} {wanted}"
        raise UsageError(f"The store {store.files.uri()} has no {what}.")

    @classmethod
    def newest(cls, store: Store, count: int) -> list["Run"]:
        """A sweep counts as one, and is given as its variants."""
        return [member for run in cls.launched(store, count) for member in run.members()]

    @classmethod
    def launched(cls, store: Store, count: int | None = None) -> list["Run"]:
        """The newest first, and each sweep whole."""
        run_ids = store.files.children("runs")[::-1][:count]
        return list(filter(None, (cls._read(store, run_id) for run_id in run_ids)))

    @classmethod
    def _read(cls, store: Store, run_id: str) -> "Run | None":
        if (data := store.files.read(f"runs/{run_id}/run.json")) is None:
            return None
        require_known_format(data, f"The run {run_id}")
        return cls(store, RunRecord.model_validate_json(data))

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def whole(self) -> "Run":
        """What was launched."""
        return self.sweep or self

    def variant(self, name: str) -> "Run":
        if name not in (variants := self.record.variants):
            known = ", ".join(variants)
            raise UsageError(f"The sweep {self.id} has no variant {name}. It has: {known}.")
        return Run(self.store, self.record.of_variant(name), self, variants[name].steps)

    def members(self) -> list["Run"]:
        """Runs of one recipe each: a sweep's variants, the baseline first, or else just this."""
        return [self.variant(name) for name in self.record.variants] or [self]

    def task(self, name: str) -> Task:
        tasks = {task.name: task for task in self.record.tasks}
        if name not in tasks:
            raise UsageError(f"The run {self.id} has no step {name}. It has: {', '.join(tasks)}.")
        return tasks[name]

    def stages(self) -> list[str]:
        """The steps that give checkpoints."""
        return [task.name for task in self.record.tasks if task.kind in _STAGES]

    def stage(self, name: str = "") -> str:
        """That step, provided that it gives checkpoints. By default the last that does."""
        stages = self.stages()
        if (name := name or stages[-1]) not in stages:
            raise UsageError(f"The run {self.id} has no stage {name}. It has: {', '.join(stages)}.")
        return name

    def read(self, step: str, name: str) -> bytes | None:
        return self.store.files.read(self._path(step, name))

    def write(self, step: str, name: str, data: bytes) -> None:
        self.store.files.write(self._path(step, name), data)

    def _path(self, step: str, name: str) -> str:
        return f"runs/{self.whole.id}/steps/{self._stored_as(step)}/{name}"

    def _stored_as(self, step: str) -> str:
        return self.names_in_sweep.get(step, step)

    def step(self, name: str) -> StepRecord:
        data = self.read(name, "record.json")
        return StepRecord.model_validate_json(data) if data else StepRecord()

    def steps(self) -> dict[str, StepRecord]:
        found = self.store.files.read_each(f"runs/{self.whole.id}/steps", "record.json")
        return {
            task.name: StepRecord.model_validate_json(found.get(self._stored_as(task.name)) or "{}")
            for task in self.record.tasks
        }

    def note(self, step: str, record: StepRecord) -> None:
        self.write(step, "record.json", record.model_dump_json().encode())

    def output(self, step: str) -> Artifact | None:
        path = self.step(step).artifact
        return None if path is None else self.store.get(path)

    def surviving_output(self, step: str) -> Artifact | None:
        """None also if it has been deleted since the run."""
        path = self.step(step).artifact
        return None if path is None else self.store.manifest(path)

    def log(self, step: str) -> bytes:
        """What the step printed, here or in the run that made the result it reused."""
        record = self.step(step)
        made = self.store.manifest(record.artifact or "") if record.status == "cached" else None
        if made and (maker := self._read(self.store, made.run)):
            for name, its in maker.steps().items():  # a sweep may have called it something else
                if its.status == "ran" and its.artifact == record.artifact:
                    return maker.read(name, "log.txt") or b""
        return self.read(step, "log.txt") or b""

    def job(self) -> EngineJob | None:
        data = self.store.files.read(f"runs/{self.whole.id}/job.json")
        return EngineJob.model_validate_json(data) if data else None

    def note_job(self, job: EngineJob) -> None:
        self.store.files.write(f"runs/{self.whole.id}/job.json", job.model_dump_json().encode())

    def status(self) -> RunStatus:
        # An engine may keep a step waiting for hours, or try a failed one again.
        if self.record.backend != "local" and not ((job := self.job()) and job.ended):
            return "running"
        steps = self.steps().values()
        if any(step.interrupted for step in steps):
            return "interrupted"
        if all(step.finished for step in steps):
            return "failed" if any(step.status == "failed" for step in steps) else "succeeded"
        return "running" if self.is_alive() else "interrupted"

    def is_alive(self) -> bool:
        """Whether it has steps left and was heard lately: a killed process only falls silent."""
        steps = self.whole.steps().values()  # a variant may wait long for its turn
        heard = max((step.started or self.record.created) + step.seconds for step in steps)
        unfinished = not all(step.finished for step in steps)
        return unfinished and time.time() - heard < _SILENT_FOR_TOO_LONG_S
