"""What came of a run, as the object that `--json` prints."""

from pathlib import Path

from pydantic import BaseModel

from roadworks.store.artifacts import Artifact
from roadworks.store.config import home
from roadworks.store.results import REPORT_FILE, Score, Scores
from roadworks.store.runs import Run, RunStatus
from roadworks.store.sweep_table import SweepTable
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
    """Of a sweep, the baseline's."""
    checkpoints: dict[str, str]
    """The folder of each `stage/seed-N`."""
    sweep: SweepTable | None = None


def outcome_of(run: Run, with_report: bool = True) -> Outcome:
    files, records, baseline = run.store.files, run.steps(), run.members()[0]
    steps = [
        StepOutcome(
            name=name,
            seconds=round(record.seconds, 2),
            uri=files.uri(record.artifact) if record.artifact else None,
            **record.model_dump(include={"status", "key", "error"}),
        )
        for name, record in records.items()
    ]
    checkpoints = {
        f"{stage}/{seed}": files.uri(link.path)
        for stage, artifact in _results(run, "train").items()
        for seed, link in artifact.parts.items()
    }
    found = (Scores.of(run.store, one) for one in _results(baseline, "evaluate").values())
    scores = [score for one in found if one for score in one.scores]
    report, table = None, None
    for last in _results(run, "sweep" if run.record.variants else "report").values():
        table = SweepTable.of(run.store, last) if run.record.variants else None
        if with_report and (page := files.read(f"{last.path}/{REPORT_FILE}")):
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
        sweep=table,
    )


def _results(run: Run, kind: str) -> dict[str, Artifact]:
    """Of the steps of one kind, as far as the store still has them."""
    steps = [task.name for task in run.record.tasks if task.kind == kind]
    return {name: found for name in steps if (found := run.surviving_output(name))}


def _mlflow_page(run: Run) -> str | None:
    server = (run.record.cluster or {}).get("mlflow_url")
    page = run.store.files.read(page_file(run.id)) if server else None
    return f"{server.rstrip('/')}/{page.decode()}" if server and page else None
