"""One stage of a recorded run, with all its seeds: what is compared, ranked or promoted."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from roadworks.errors import UsageError
from roadworks.lineage.ancestry import Ancestor, Genealogy
from roadworks.logs.versions import Snapshot
from roadworks.policies.config import Provenance
from roadworks.reporting.statistics import NotComparable, paired_difference
from roadworks.reporting.summaries import Side
from roadworks.store.artifacts import Artifact, Link, Store
from roadworks.store.identity import changed_fields
from roadworks.store.leaks import Leakage
from roadworks.store.results import TABLE_FILE, Difference, Score, Scores, result_part
from roadworks.store.runs import Run, Task

_DATA_SECTIONS = ("data", "world", "cache")
_CHANGE_NO_SCORE = ("videos", "team", "rollouts")


@dataclass(frozen=True)
class Result:
    """An entrant's on one benchmark."""

    run: Run
    task: Task
    artifact: Artifact
    scores: Scores
    score: Score

    @cached_property
    def rows(self) -> pd.DataFrame:
        table = pd.read_parquet(io.BytesIO(self.run.store.read(self.artifact.link, TABLE_FILE)))
        return table[table["policy"] == self.score.policy]

    def part(self, seed: int | None = None) -> Artifact:
        """The rollouts of one seed, or of any."""
        seed = min(self.score.by_seed) if seed is None else seed
        return self.run.store.get(self.artifact.parts[result_part(self.score.policy, seed)].path)

    @property
    def in_makers_simulator(self) -> bool:
        return self.task.component.startswith("roadworks.steps.official.")

    @property
    def can_be_replayed(self) -> bool:
        return self.task.component == "roadworks.steps.evaluate"

    @cached_property
    def protocol(self) -> dict[str, Any]:
        """What else must be equal, where the scenes' names and the scorer are."""
        settings = {**self.task.hashed_config["benchmark"], **dict.fromkeys(_CHANGE_NO_SCORE)}
        if self.in_makers_simulator:  # its scorer names the scene list
            return settings | {"navigation": self.scores.navigation}
        return settings | {"the evaluation logs' digest": self.part().identity.inputs["logs"][:12]}

    @cached_property
    def leaks(self) -> int:
        """How many of its scenes overlap with training, as far as the run's report says."""
        reports = (task.name for task in self.run.record.tasks if task.kind == "report")
        for report in filter(None, map(self.run.surviving_output, reports)):
            leakage = Leakage.of(self.run.store, report)
            if leakage and (found := leakage.benchmarks.get(self.score.benchmark)):
                return len(found.leaks)
        return 0

    def against(self, baseline: "Result") -> Difference:
        """Raises `NotComparable` unless both were scored alike, on the same scenes."""
        metric, higher_is_better = self.score.metric, self.scores.higher_is_better
        difference = paired_difference(baseline.rows, self.rows, metric, higher_is_better)
        if changes := changed_fields(baseline.protocol, self.protocol):
            told = "; ".join(f"{field} {change}" for field, change in changes.items())
            raise NotComparable(f"The scenes have the same names, but are not the same: {told}.")
        return difference


@dataclass(frozen=True)
class Entrant:
    run: Run
    stage: str

    @classmethod
    def named(cls, store: Store, name: str) -> "Entrant":
        """`RUN[:STAGE]`. Of a sweep, the baseline."""
        run_name, _, stage = name.partition(":")
        run = Run.open(store, run_name).members()[0]
        return cls(run, run.stage(stage))

    @property
    def name(self) -> str:
        return f"{self.run.id}:{self.stage}"

    @cached_property
    def checkpoints(self) -> list[Link]:
        if (output := self.run.output(self.stage)) is None:
            raise UsageError(f"The run {self.run.id} has not finished {self.stage}.")
        return list(output.parts.values())

    @cached_property
    def results(self) -> dict[str, Result]:
        """On the benchmarks that gave it a score."""
        return {result.score.benchmark: result for result in self._results()}

    def _results(self) -> Iterator[Result]:
        for task in self.run.record.tasks:
            artifact = self.run.surviving_output(task.name) if self.stage in task.inputs else None
            if artifact and (scores := Scores.of(self.run.store, artifact)):
                for score in scores.scores:
                    if score.policy == self.stage and score.mean is not None:
                        yield Result(self.run, task, artifact, scores, score)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The first seed's. Not validated: results outlive the code that can load a network."""
        record = self.run.store.read(self.checkpoints[0], Provenance.file_name)
        return dict(json.loads(record))

    @cached_property
    def ancestors(self) -> list[Ancestor]:
        return Genealogy(self.run.store).of(self.checkpoints[0]).stages

    @cached_property
    def driver(self) -> dict[str, Any]:
        """The `driver` settings that it was scored with."""
        configs = (one.task.hashed_config for one in self.results.values())
        return dict(next(configs, {}).get("driver", {}))

    @cached_property
    def side(self) -> Side:
        seconds = [_seconds_to_train(self.run.store, one.checkpoint) for one in self.ancestors]
        return Side(
            name=self.name,
            overrides=self.run.record.overrides,
            seeds=sorted({seed for one in self.results.values() for seed in one.score.by_seed}),
            training_s=sum(filter(None, seconds)) if seconds and all(seconds) else None,
            trained_on_metric_of=self.provenance.get("trained_on_metric_of", ()),
            options=next((one.score.options for one in self.results.values()), ""),
        )

    def load(self) -> None:
        """Raises `UsageError` now, if the store has lost some of what a ranking needs."""
        _ = self.side, [(result.rows, result.protocol) for result in self.results.values()]

    def stages(self) -> dict[str, dict[str, Any]]:
        """Each stage's settings, in order, back to the initial weights or a warm start."""
        found, name = {self.stage: self.provenance["stage"]}, self.stage
        for index, ancestor in enumerate(self.ancestors):
            if index and self.ancestors[index - 1].checkpoint.inputs["start"] != (
                ancestor.checkpoint.link
            ):
                break
            config = ancestor.checkpoint.identity.config
            found[name], name = config["stage"], config["start_from"]
        return dict(reversed(found.items()))

    def settings(self) -> dict[str, Any]:
        """How it was trained, of which an evaluation's own config says nothing, and driven."""
        record, stages = self.run.record, self.stages()
        sections = () if record.config.get("evaluated") else _DATA_SECTIONS
        return {
            "stages": ", ".join(stages),
            "seeds": self.side.seeds,
            **{name: record.config[name] for name in sections},
            **self.provenance["network"],
            **stages,
            "driver": self.driver,
            "code": record.code_version,
        }

    def training_logs(self) -> dict[str, str] | None:
        """The digest of each, with its ancestors'. None if the store does not know them all."""
        ancestors, gaps = Genealogy(self.run.store).data_of(self.checkpoints)
        found = (Snapshot.of(self.run.store, one.snapshot) for one in ancestors if one.snapshot)
        snapshots = list(filter(None, found))
        if gaps or len(snapshots) < len(ancestors):
            return None
        return {log.name: log.digest for one in snapshots[::-1] for log in one.having("train")}


def _seconds_to_train(store: Store, checkpoint: Artifact) -> float | None:
    """Its share of the step that made it, which may have been in another run."""
    try:
        maker = Run.open(store, checkpoint.run)
    except UsageError:
        return None
    for record in maker.steps().values():
        if record.status == "ran" and (record.artifact or "").startswith("artifacts/train/"):
            step = store.manifest(record.artifact or "")
            if step and checkpoint.link in step.parts.values():
                seeds = (store.manifest(link.path) for link in step.parts.values())
                return record.seconds / sum(one.run == checkpoint.run for one in seeds if one)
    return None
