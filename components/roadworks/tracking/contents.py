"""What each kind of step adds to MLflow. Logging any of it twice changes nothing."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from mlflow import MlflowClient
from mlflow.entities import DatasetInput, LoggedModelInput, LoggedModelOutput, Metric
from mlflow.entities import Run as MlflowRun

from roadworks.store.artifacts import Artifact
from roadworks.store.leaks import Leakage
from roadworks.store.results import (
    PREDICTIONS_FILE,
    REPORT_FILE,
    Curves,
    DataCounts,
    Score,
    Scores,
    Verdict,
    result_part,
    scenes_step,
    seed_part,
)
from roadworks.store.runs import Run, StepRecord, Task
from roadworks.tracking import entries
from roadworks.tracking.lineage import Models, dataset_of


def _figures(score: Score) -> dict[str, float | None]:
    return {score.metric: score.mean, "low": score.low, "high": score.high}


class Contents:
    def __init__(self, client: MlflowClient, models: Models, run: Run) -> None:
        self._client, self._models, self._run, self._store = client, models, run, run.store
        self._sent: set[tuple[str, str, int]] = set()

    def log(self, task: Task, step: StepRecord, shown: MlflowRun, parent: str) -> None:
        child = shown.info.run_id
        if step.artifact is None:
            if live := self._run.read(task.name, Curves.file_name):
                self._log(child, self._curve_points(Curves.model_validate_json(live)))
        elif (artifact := self._run.surviving_output(task.name)) is None:
            return
        elif artifact.identity.kind == "snapshot":
            for mlflow_run in (child, parent):
                self._client.log_inputs(mlflow_run, self._data("snapshot"))
        elif artifact.identity.kind == "train":
            self._log_training(task, artifact, shown)
        elif REPORT_FILE in artifact.files:
            self._attach(parent, f"{artifact.path}/{REPORT_FILE}", None)
            if leakage := Leakage.of(self._store, artifact):
                self._log(parent, self._leak_counts(leakage))
        elif scores := Scores.of(self._store, artifact):
            self._log_scores(task, scores, child, parent)
        elif counts := DataCounts.of(self._store, artifact):
            values = {f"{role}/samples": count.samples for role, count in counts.roles.items()}
            values["rejected/logs"] = sum(counts.rejected_logs.values())
            values["rejected/samples"] = sum(counts.rejected_samples.values())
            self._log(child, self._metrics(values))
        elif verdict := Verdict.of(self._store, artifact):
            tags = entries.tags(verdict=verdict.outcome, reasons=" ".join(verdict.reasons))
            self._client.log_batch(parent, tags=tags)

    def _log_training(self, task: Task, artifact: Artifact, shown: MlflowRun) -> None:
        child, starts, made = shown.info.run_id, set(), set()
        for seed, link in artifact.parts.items():
            if (checkpoint := self._store.manifest(link.path)) is None:
                continue
            made.add(model := self._models.id_of(link, f"{task.name}/{seed}", child))
            # Curves are most of a mirror's work, and the model leads to the run that has them.
            shown_before = self._models.source_runs[model] not in (child, None, "")
            ends_only = shown_before and checkpoint.run != self._run.id
            curves = Curves.of(self._store, checkpoint) or Curves()
            self._log(child, self._curve_points(curves, ends_only))
            self._attach(child, f"{link.path}/{PREDICTIONS_FILE}", seed)
            # None for downloaded weights. A champion's copy has the champion's digest.
            if start := self._models.find(checkpoint.inputs["start"]):
                starts.add(start)
        self._client.log_inputs(child, self._data("training"), list(map(LoggedModelInput, starts)))
        # The one call that MLflow refuses to take twice.
        if shown.outputs:
            made -= {output.model_id for output in shown.outputs.model_outputs}
        if made:
            self._client.log_outputs(child, [LoggedModelOutput(model, 0) for model in made])

    def _log_scores(self, task: Task, scores: Scores, child: str, parent: str) -> None:
        data = self._data("evaluation", scenes_step(task.config))
        on_data: dict[str, str] = {}
        for one in data:
            on_data = {"dataset_name": one.dataset.name, "dataset_digest": one.dataset.digest}
        models: list[LoggedModelInput] = []
        details: list[Metric] = []
        for score in scores.scores:
            prefix = f"{score.benchmark}/{score.policy}/"
            details += self._metrics(_figures(score) | score.details, prefix)
            for seed, mean in score.by_seed.items():
                if (stage := self._run.surviving_output(score.policy)) is None:
                    continue
                name = result_part(score.policy, seed)
                model = self._models.id_of(stage.parts[seed_part(seed)], name)
                models.append(LoggedModelInput(model))
                # One name for all models, so that MLflow ranks them. Each needs its own step.
                own = {f"{score.benchmark}/{score.metric}": mean}
                details += self._metrics(own, "", len(models), model_id=model, **on_data)
        self._client.log_inputs(child, data, models)
        self._log(child, details)
        # Without the policy's name, which differs between recipes and `roadworks evaluate`.
        for last in [score for score in scores.scores if score.by_seed][-1:]:
            self._log(parent, self._metrics(_figures(last), f"{last.benchmark}/"))
            for mlflow_run in (child, parent):
                tags = entries.tags(driver_options=last.options or "none")
                self._client.log_batch(mlflow_run, tags=tags)
        if scenes_step(task.config) != "snapshot":
            self._client.log_inputs(parent, data)

    def _leak_counts(self, leakage: Leakage) -> list[Metric]:
        """No figure where nothing could be checked."""
        checked = leakage.benchmarks if leakage.training_logs else {}
        return self._metrics({f"{name}/leaks": len(one.leaks) for name, one in checked.items()})

    def _data(self, purpose: str, step: str = "snapshot") -> list[DatasetInput]:
        data = self._run.surviving_output(step)
        return [dataset_of(self._store, data, purpose)] if data else []

    def _curve_points(self, curves: Curves, ends_only: bool = False) -> Iterator[Metric]:
        for seed, named in curves.seeds.items():
            for name, points in named.items():
                for step, value in sorted(points.items())[-1 if ends_only else 0 :]:
                    yield from self._metrics({f"{name}/{seed_part(seed)}": value}, step=step)

    def _metrics(
        self, values: Mapping[str, float | None], prefix: str = "", step: int = 0, **links: str
    ) -> list[Metric]:
        # With a fixed time, MLflow drops a point that it is sent twice.
        created = entries.milliseconds(self._run.record.created)
        return [
            Metric(entries.key(prefix + name), value, created, step, **links)
            for name, value in values.items()
            if value is not None
        ]

    def _log(self, mlflow_run: str, metrics: Iterable[Metric]) -> None:
        new = [one for one in metrics if (mlflow_run, one.key, one.step) not in self._sent]
        if new:
            self._client.log_batch(mlflow_run, new)
            self._sent |= {(mlflow_run, metric.key, metric.step) for metric in new}

    def _attach(self, mlflow_run: str, name: str, folder: str | None) -> None:
        with self._store.draft() as draft:
            self._store.files.download(name, copy := draft / PurePosixPath(name).name)
            self._client.log_artifact(mlflow_run, str(copy), folder)
