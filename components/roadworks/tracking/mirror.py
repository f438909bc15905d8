"""A run as MLflow shows it: a parent with the config and the scores, and a child per step."""

import json
from collections.abc import Collection

from mlflow.entities import Run as MlflowRun

from roadworks.store.runs import Run, StepRecord, Task
from roadworks.tracking import entries
from roadworks.tracking.champions import History
from roadworks.tracking.config import page_file
from roadworks.tracking.connection import connect
from roadworks.tracking.contents import Contents
from roadworks.tracking.lineage import Models
from roadworks.tracking.lock import exclusively
from roadworks.tracking.registry import register

_PARENT = "run"


class Mirror:
    """Each update compares MLflow with the store, so any process can go on where another left."""

    def __init__(self, run: Run) -> None:
        self._run, self._store = run, run.store
        self._client, self._experiment = connect(run.record.config["tracking"]["experiment"])
        self._models = Models(self._client, self._experiment, run.store)
        self._contents = Contents(self._client, self._models, run)

    def update(self, ended: bool = False, with_registry: bool = True) -> None:
        """`ended` says that whatever is unfinished will stay so."""
        # MLflow cannot create a run or a model only if it is absent, so mirrors take turns.
        with exclusively(self._store.files, "mlflow"):
            self._update(ended)
        if with_registry:
            self.update_registry()

    def update_registry(self) -> None:
        for task in self._run.record.tasks:
            if task.kind == "promote" and self._run.step(task.name).artifact:
                with exclusively(self._store.files, "mlflow"):
                    history = History(self._store, task.config["model"])
                    register(self._client, self._models, history)

    def _update(self, ended: bool) -> None:
        query = f"tags.`roadworks.run` = '{self._run.id}'"
        found = self._client.search_runs([self._experiment], query)
        known = {one.data.tags["roadworks.step"]: one for one in found}
        over, steps = ended or self._run.status() != "running", self._run.steps()

        parent = self._parent(known.get(_PARENT))
        for task in self._run.record.tasks:
            step = steps[task.name]
            if step.status not in ("pending", "skipped") or task.name in known:
                self._update_step(task, step, known.get(task.name), parent.info.run_id, over)
        end = max(map(self._end_of, steps.values()))
        self._set_status(parent, _status(steps.values()) if over else "RUNNING", end)

    def _parent(self, parent: MlflowRun | None) -> MlflowRun:
        record = self._run.record
        parent = parent or self._create(_PARENT, record.id, record.created, {})
        page = f"#/experiments/{self._experiment}/runs/{parent.info.run_id}".encode()
        if self._store.files.read(page_file(record.id)) != page:
            self._store.files.write(page_file(record.id), page)
        if not parent.data.params:
            config = json.dumps(record.config, indent=1)
            self._client.log_text(parent.info.run_id, config, "config.json")
            tags = entries.tags(overrides=" ".join(record.overrides), rerun_of=record.rerun_of)
            self._client.log_batch(parent.info.run_id, [], entries.params(record.config), tags)
        return parent

    def _update_step(
        self, task: Task, step: StepRecord, child: MlflowRun | None, parent: str, over: bool
    ) -> None:
        status = _status([step]) if step.finished or over else "RUNNING"
        if step.status == "skipped":  # stopped midway, since another step failed
            status = "KILLED"
        uri = self._store.files.uri(step.artifact) if step.artifact else ""
        tags = entries.tags(
            status=step.status, key=step.key, uri=uri, error=step.error or "", image=step.image
        )
        if child is None:
            started = step.started or self._run.record.created
            child = self._create(task.name, task.name, started, {"mlflow.parentRunId": parent})
        has_tags = all(child.data.tags.get(tag.key) == tag.value for tag in tags)
        if has_tags and child.info.status == status != "RUNNING":
            return
        self._contents.log(task, step, child, parent)
        if not has_tags:  # after the contents, so that a mirror that is cut short is made up for
            params = [] if child.data.params else entries.params(task.hashed_config)
            self._client.log_batch(child.info.run_id, [], params, tags)
        self._set_status(child, status, self._end_of(step))

    def _create(self, step: str, name: str, started: float, more: dict[str, str]) -> MlflowRun:
        own = entries.tags(run=self._run.id, step=step, code=self._run.record.code_version)
        tags = {tag.key: tag.value for tag in own} | more
        return self._client.create_run(self._experiment, entries.milliseconds(started), tags, name)

    def _end_of(self, step: StepRecord) -> int:
        return entries.milliseconds((step.started or self._run.record.created) + step.seconds)

    def _set_status(self, shown: MlflowRun, status: str, end: int) -> None:
        """A retry takes a run that had ended back to RUNNING."""
        if status == shown.info.status:
            return
        if status == "RUNNING":
            self._client.update_run(shown.info.run_id, status)
        else:
            self._client.set_terminated(shown.info.run_id, status, end)


class SweepMirror:
    """Each variant as a run of its own, so that MLflow compares them, and one for the table."""

    def __init__(self, sweep: Run) -> None:
        self._mirrors = [(run, Mirror(run)) for run in shown_as(sweep)]
        self._shown: dict[str, dict[str, StepRecord]] = {}

    def update(self, ended: bool = False) -> None:
        for run, mirror in self._mirrors:
            if (steps := run.steps()) != self._shown.get(run.id) or ended:
                mirror.update(ended)
                self._shown[run.id] = steps


def shown_as(run: Run) -> list[Run]:
    """The parents that it has in MLflow: itself, or a sweep's variants and its table."""
    if not run.record.variants:
        return [run]
    table = run.record.model_copy(update={"tasks": (run.task("sweep"),)})
    return [*run.members(), Run(run.store, table, run)]


def _status(steps: Collection[StepRecord]) -> str:
    """Of steps that will do no more."""
    if any(step.status == "failed" and not step.interrupted for step in steps):
        return "FAILED"
    return "FINISHED" if all(step.finished and not step.interrupted for step in steps) else "KILLED"
