"""A run as MLflow shows it: a parent with the config and the scores, and a child per step."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModelInput, LoggedModelOutput, Metric, Param, RunTag

from roadworks.store.artifacts import Artifact
from roadworks.store.identity import flattened
from roadworks.store.results import (
    PREDICTIONS_FILE,
    REPORT_FILE,
    Curves,
    DataCounts,
    Scores,
    seed_part,
)
from roadworks.store.runs import Run, StepRecord, Task
from roadworks.tracking.connection import connect
from roadworks.tracking.lineage import Models, dataset_of

_PARENT = "run"
_LONGEST_PARAM = 500
_ENDINGS = {"succeeded": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}


class Mirror:
    def __init__(self, run: Run) -> None:
        self._run, self._store = run, run.store
        self._ids: dict[str, str] = {}  # MLflow's, by step
        self._closed: set[str] = set()
        self._sent: set[tuple[str, str, int]] = set()

    @cached_property
    def _connection(self) -> tuple[MlflowClient, str]:
        client, experiment = connect(self._run.record.config["tracking"]["experiment"])
        for found in client.search_runs([experiment], f"tags.`roadworks.run` = '{self._run.id}'"):
            step = found.data.tags["roadworks.step"]
            self._ids[step] = found.info.run_id
            if found.info.status == "FINISHED":
                self._closed.add(step)
        return client, experiment

    @property
    def _client(self) -> MlflowClient:
        return self._connection[0]

    @cached_property
    def _models(self) -> Models:
        return Models(*self._connection, self._store)

    def update(self, ended: bool) -> None:
        """`ended` says that whatever is unfinished will stay so."""
        record, status = self._run.record, self._run.status()
        parent = self._opened(_PARENT, record.id, record.created, record.config)
        for task in record.tasks:
            step = self._run.step(task.name)
            if step.status not in ("pending", "skipped") and task.name not in self._closed:
                self._update_step(task, step, ended or status != "running")
        if (ended or status != "running") and _PARENT not in self._closed:
            self._client.log_text(parent, json.dumps(record.config, indent=1), "config.json")
            self._close(_PARENT, _ENDINGS.get(status, "KILLED"))

    def _opened(self, step: str, name: str, started: float, config: Mapping[str, Any]) -> str:
        client, experiment = self._connection
        if step not in self._ids:
            record = self._run.record
            tags = {"roadworks.run": record.id, "roadworks.step": step}
            tags["roadworks.code"] = record.code_version
            if step == _PARENT:
                tags["roadworks.overrides"] = " ".join(record.overrides)[:_LONGEST_PARAM]
                tags |= {"roadworks.rerun_of": record.rerun_of} if record.rerun_of else {}
            else:
                tags["mlflow.parentRunId"] = self._ids[_PARENT]
            created = client.create_run(experiment, _milliseconds(started), tags, name).info.run_id
            self._ids[step] = created
            params = [Param(key, text[:_LONGEST_PARAM]) for key, text in flattened(config).items()]
            client.log_batch(created, params=params)
        return self._ids[step]

    def _close(self, step: str, status: str, at: float | None = None) -> None:
        self._client.set_terminated(self._ids[step], status, _milliseconds(at) if at else None)
        self._closed.add(step)

    def _update_step(self, task: Task, step: StepRecord, ended: bool) -> None:
        started = step.started or self._run.record.created
        child = self._opened(task.name, task.name, started, task.hashed_config)
        if step.artifact is None:
            if live := self._run.read(task.name, Curves.file_name):
                self._log(child, self._curve_points(Curves.model_validate_json(live)))
            if step.finished or ended:
                self._client.set_tag(child, "roadworks.error", (step.error or "")[:_LONGEST_PARAM])
                failed = step.status == "failed" and not step.interrupted
                self._close(task.name, "FAILED" if failed else "KILLED", started + step.seconds)
            return
        tags = {"status": step.status, "key": step.key, "uri": self._store.files.uri(step.artifact)}
        self._client.log_batch(child, tags=[RunTag(f"roadworks.{k}", v) for k, v in tags.items()])
        if (artifact := self._store.manifest(step.artifact)) is not None:
            self._log_result(task, artifact, child)
        self._close(task.name, "FINISHED", started + step.seconds)

    def _log_result(self, task: Task, artifact: Artifact, child: str) -> None:
        parent, kind = self._ids[_PARENT], artifact.identity.kind
        if kind == "snapshot":
            for mlflow_run in (child, parent):
                self._client.log_inputs(mlflow_run, [dataset_of(self._store, artifact, "snapshot")])
        elif kind == "train":
            self._log_training(task, artifact, child)
        elif scores := Scores.of(self._store, artifact):
            self._log_scores(scores, artifact, child)
        elif counts := DataCounts.of(self._store, artifact):
            values = {f"{role}/samples": count.samples for role, count in counts.roles.items()}
            values["rejected/logs"] = sum(counts.rejected_logs.values())
            values["rejected/samples"] = sum(counts.rejected_samples.values())
            self._log(child, [self._metric(name, value) for name, value in values.items()])
        elif REPORT_FILE in artifact.files:
            self._attach(parent, f"{artifact.path}/{REPORT_FILE}", None)

    def _log_training(self, task: Task, artifact: Artifact, child: str) -> None:
        starts, outputs = [], []
        for seed, link in artifact.parts.items():
            model = self._models.id_of(link, f"{task.name}-{seed}", child)
            outputs.append(LoggedModelOutput(model, 0))
            checkpoint = self._store.get(link.path)
            self._log(child, self._curve_points(Curves.of(self._store, checkpoint) or Curves()))
            self._attach(child, f"{link.path}/{PREDICTIONS_FILE}", seed)
            start = checkpoint.inputs["start"]
            if start.path.startswith("artifacts/checkpoint/"):
                name = f"{task.config['start_from']}-{seed}"
                starts.append(LoggedModelInput(self._models.id_of(start, name, child)))
        snapshot = self._run.output("snapshot")
        datasets = [dataset_of(self._store, snapshot, "training")] if snapshot else []
        self._client.log_inputs(child, datasets, starts)
        self._client.log_outputs(child, outputs)

    def _log_scores(self, scores: Scores, artifact: Artifact, child: str) -> None:
        data = dataset_of(
            self._store, self._store.get(artifact.inputs["snapshot"].path), "evaluation"
        )
        on_data = {"dataset_name": data.dataset.name, "dataset_digest": data.dataset.digest}
        models, headlines, details = [], [], []
        for score in scores.scores:
            prefix = f"{score.benchmark}/{score.policy}"
            figures = {score.metric: score.mean, "low": score.low, "high": score.high}
            headlines += [self._metric(f"{prefix}/{key}", value) for key, value in figures.items()]
            details += [
                self._metric(f"{prefix}/{key}", value) for key, value in score.details.items()
            ]
            for seed, mean in score.by_seed.items():
                link = self._store.get(artifact.inputs[score.policy].path).parts[seed_part(seed)]
                model = self._models.id_of(link, f"{score.policy}-{seed_part(seed)}", child)
                models.append(LoggedModelInput(model))
                name = f"{score.benchmark}/{score.metric}"
                details.append(self._metric(name, mean, len(models), model_id=model, **on_data))
        self._client.log_inputs(child, [data], models)
        self._log(child, headlines + details)
        self._log(self._ids[_PARENT], headlines)

    def _curve_points(self, curves: Curves) -> Iterator[Metric]:
        for seed, named in curves.seeds.items():
            for name, points in named.items():
                key = f"{name}/{seed_part(seed)}"
                yield from (self._metric(key, value, step) for step, value in points.items())

    def _metric(self, name: str, value: float | None, step: int = 0, **links: str) -> Metric:
        # With a fixed time, MLflow drops a point that it is sent twice.
        return Metric(name, value, _milliseconds(self._run.record.created), step, **links)

    def _log(self, mlflow_run: str, metrics: Iterable[Metric]) -> None:
        new = [
            metric
            for metric in metrics
            if metric.value is not None and (mlflow_run, metric.key, metric.step) not in self._sent
        ]
        if new:
            self._client.log_batch(mlflow_run, new)
            self._sent |= {(mlflow_run, metric.key, metric.step) for metric in new}

    def _attach(self, mlflow_run: str, name: str, folder: str | None) -> None:
        with self._store.draft() as draft:
            self._store.files.download(name, copy := draft / PurePosixPath(name).name)
            self._client.log_artifact(mlflow_run, str(copy), folder)


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)
