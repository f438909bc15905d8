"""The record of a run: `runs/<id>/run.json`, and a folder for each of its steps."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from roadworks.errors import UsageError
from roadworks.store.artifacts import FORMAT, Artifact, Store, require_known_format

HEARTBEAT_S = 1.0
_SILENT_FOR_TOO_LONG_S = 120.0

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
    always_runs: bool = False
    """For a quick step that reads or changes something outside its inputs."""

    @property
    def after(self) -> tuple[str, ...]:
        return self.inputs + self.optional_inputs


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

    @classmethod
    def create(cls, store: Store, record: RunRecord) -> "Run":
        store.files.write(f"runs/{record.id}/run.json", record.model_dump_json(indent=1).encode())
        return cls(store, record)

    @classmethod
    def open(cls, store: Store, name: str) -> "Run":
        """`name` is a run id, or `latest`."""
        known = store.files.children("runs")
        for run_id in known[::-1] if name == "latest" else {name} & set(known):
            if (run := cls._read(store, run_id)) is not None:
                return run
        what = "runs yet" if name == "latest" else f"run {name}"
        raise UsageError(f"The store {store.files.uri()} has no {what}.")

    @classmethod
    def newest(cls, store: Store, count: int) -> list["Run"]:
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

    def task(self, name: str) -> Task:
        tasks = {task.name: task for task in self.record.tasks}
        if name not in tasks:
            raise UsageError(f"The run {self.id} has no step {name}. It has: {', '.join(tasks)}.")
        return tasks[name]

    def read(self, step: str, name: str) -> bytes | None:
        return self.store.files.read(f"runs/{self.id}/steps/{step}/{name}")

    def write(self, step: str, name: str, data: bytes) -> None:
        self.store.files.write(f"runs/{self.id}/steps/{step}/{name}", data)

    def step(self, name: str) -> StepRecord:
        data = self.read(name, "record.json")
        return StepRecord.model_validate_json(data) if data else StepRecord()

    def steps(self) -> dict[str, StepRecord]:
        found = self.store.files.read_each(f"runs/{self.id}/steps", "record.json")
        names = (task.name for task in self.record.tasks)
        return {name: StepRecord.model_validate_json(found.get(name) or b"{}") for name in names}

    def note(self, step: str, record: StepRecord) -> None:
        self.write(step, "record.json", record.model_dump_json().encode())

    def output(self, step: str) -> Artifact | None:
        path = self.step(step).artifact
        return None if path is None else self.store.get(path)

    def log(self, step: str) -> bytes:
        """What the step printed, here or in the run that made the result it reused."""
        record, maker = self.step(step), self
        if record.status == "cached" and (made := self.store.manifest(record.artifact or "")):
            maker = self._read(self.store, made.run) or self
        return maker.read(step, "log.txt") or b""

    def job(self) -> EngineJob | None:
        data = self.store.files.read(f"runs/{self.id}/job.json")
        return EngineJob.model_validate_json(data) if data else None

    def note_job(self, job: EngineJob) -> None:
        self.store.files.write(f"runs/{self.id}/job.json", job.model_dump_json().encode())

    def status(self) -> RunStatus:
        # An engine may keep a step waiting for hours, or try a failed one again.
        if self.record.backend != "local" and not ((job := self.job()) and job.ended):
            return "running"
        steps = self.steps().values()
        if any(step.interrupted for step in steps):
            return "interrupted"
        if all(step.finished for step in steps):
            return "failed" if any(step.status == "failed" for step in steps) else "succeeded"
        # A process that is killed outright cannot say so. It only falls silent.
        heard = max((step.started or self.record.created) + step.seconds for step in steps)
        return "running" if time.time() - heard < _SILENT_FOR_TOO_LONG_S else "interrupted"
