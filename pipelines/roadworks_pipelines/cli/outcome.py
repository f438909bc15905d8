"""What came of a run, as the object that `--json` prints."""

from pathlib import Path

from pydantic import BaseModel

from roadworks.store.config import home
from roadworks.store.results import REPORT_FILE, Score, Scores
from roadworks.store.runs import Run, RunStatus
from roadworks.tracking.config import page_file
from roadworks_pipelines.backends.engine import JobState


class StepOutcome(BaseModel):
    name: str
    status: str
    seconds: float
    key: str | None
    uri: str | None
    error: str | None


class Outcome(BaseModel):
    run: str
    status: RunStatus
    created: float
    overrides: tuple[str, ...]
    report: Path | None
    mlflow: str | None
    """The page of a cluster's run."""
    engine: JobState | None = None
    steps: list[StepOutcome]
    scores: list[Score]
    checkpoints: dict[str, str]
    """The folder of each `stage/seed-N`."""


def outcome_of(run: Run, with_report: bool = True) -> Outcome:
    files, steps, scores, report = run.store.files, [], [], None
    checkpoints: dict[str, str] = {}
    for task, record in zip(run.record.tasks, run.steps().values(), strict=True):
        uri = files.uri(record.artifact) if record.artifact else None
        fields = record.model_dump(include={"status", "key", "error"})
        steps.append(
            StepOutcome(name=task.name, seconds=round(record.seconds, 2), uri=uri, **fields)
        )
        kind = task.component.rpartition(".")[2]
        if kind not in ("train", "evaluate", "report") or not record.artifact:
            continue
        if (artifact := run.store.manifest(record.artifact)) is None:
            continue
        if kind == "train":
            parts = artifact.parts.items()
            checkpoints |= {f"{task.name}/{seed}": files.uri(link.path) for seed, link in parts}
        elif found := Scores.of(run.store, artifact):
            scores += found.scores
        elif with_report and (page := files.read(f"{artifact.path}/{REPORT_FILE}")):
            report = home() / "reports" / f"{run.id}.html"
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_bytes(page)
    return Outcome(
        run=run.id,
        status=run.status(),
        created=run.record.created,
        overrides=run.record.overrides,
        report=report,
        mlflow=_mlflow_page(run),
        steps=steps,
        scores=scores,
        checkpoints=checkpoints,
    )


def _mlflow_page(run: Run) -> str | None:
    server = (run.record.cluster or {}).get("mlflow_url")
    page = run.store.files.read(page_file(run.id)) if server else None
    return f"{server.rstrip('/')}/{page.decode()}" if server and page else None
