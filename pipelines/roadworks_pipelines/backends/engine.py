"""What the command line asks of Argo and of Kubeflow Pipelines alike."""

from dataclasses import dataclass
from typing import Protocol

from roadworks.errors import UsageError
from roadworks.store.runs import Backend, EngineJob, Run, StepRecord
from roadworks_pipelines.backends.config import ClusterConfig
from roadworks_pipelines.backends.pods import Pipeline


@dataclass(frozen=True)
class JobState:
    phase: str
    message: str
    ended: bool


class Engine(Protocol):
    def compile(self, pipeline: Pipeline) -> str:
        """YAML. This needs no cluster."""

    def submit(self, pipeline: Pipeline, run_id: str) -> str:
        """Starts a recorded run, and returns the job's name."""

    def schedule(self, pipeline: Pipeline, cron: str) -> None:
        """Replaces the schedule that has the pipeline's name. Its runs never overlap."""

    def unschedule(self) -> None: ...

    def state(self, job: str) -> JobState: ...

    def cancel(self, job: str) -> None: ...

    def check(self) -> str:
        """Says what it found, or raises if the engine is not there."""


def open_engine(backend: Backend, cluster: ClusterConfig) -> Engine:
    try:
        if backend == "argo":
            from roadworks_pipelines.backends.argo import Argo

            return Argo(cluster)
        from roadworks_pipelines.backends.kubeflow import Kubeflow

        return Kubeflow(cluster)
    except ModuleNotFoundError as error:
        raise UsageError(f"{error}. Install Roadworks with its extra `cluster`.") from None


def engine_of(run: Run) -> Engine:
    return open_engine(run.record.backend, ClusterConfig.model_validate(run.record.cluster))


def close_record(run: Run, interrupted: bool) -> None:
    """Once the engine will start nothing more."""
    run = run.whole
    for name, record in run.steps().items():
        if record.status == "pending":
            run.note(name, StepRecord(status="skipped", interrupted=interrupted))
        elif record.status == "running":
            lost = {"status": "failed", "error": "Its pod was lost.", "interrupted": interrupted}
            run.note(name, record.model_copy(update=lost))
    job = run.job()
    run.note_job(EngineJob(name=job.name if job else "", ended=True))
