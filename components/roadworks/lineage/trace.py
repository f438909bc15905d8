"""All that lies behind a run's scores. Entries name each other by their digests."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel

from roadworks.errors import UsageError
from roadworks.lineage.ancestry import Ancestor, Genealogy
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.store.artifacts import Artifact, Link
from roadworks.store.results import DataCounts, Scores, data_name, scenes_step
from roadworks.store.runs import Run


class Origin(BaseModel, frozen=True):
    """The run that made something, which for a reused result is an earlier one."""

    run: str
    code_version: str | None = None
    image: str | None = None


class Entry(BaseModel):
    uri: str
    made_by: Origin


class ScoreEntry(Entry):
    benchmark: str
    policy: str
    metric: str
    mean: float | None
    scorer: str
    checkpoints: list[str]
    """One for each seed, and none for a control."""
    data: str | None


class CheckpointEntry(Entry):
    name: str
    """`stage/seed-N` in the run that made it."""
    start: str
    cache: str


class CacheEntry(Entry):
    samples: int | None
    data: str


class DataEntry(Entry):
    name: str
    logs: list[LogVersion]
    """Empty for an official benchmark's list of scenes."""


class Lineage(BaseModel):
    run: str
    scores: list[ScoreEntry] = []
    checkpoints: dict[str, CheckpointEntry] = {}
    initial_weights: dict[str, Entry] = {}
    caches: dict[str, CacheEntry] = {}
    data: dict[str, DataEntry] = {}
    gaps: list[str] = []


class _Maker(NamedTuple):
    name: str
    origin: Origin


def trace(run: Run) -> Lineage:
    if run.record.variants:
        example = run.members()[0].id
        raise UsageError(f"{run.id} is a sweep. Name one of its variants, such as {example}.")
    return _Tracer(run).trace()


class _Tracer:
    def __init__(self, run: Run) -> None:
        self._run, self._store, self._genealogy = run, run.store, Genealogy(run.store)
        self._found, self._made_in = Lineage(run=run.id), cache(self._read_makers)

    def trace(self) -> Lineage:
        outputs = self._outputs()
        for task in self._run.record.tasks:
            if (output := outputs.get(task.name)) and (scores := Scores.of(self._store, output)):
                scenes = outputs.get(scenes_step(task.config))
                self._add_scores(scores, output, scenes, outputs)
        for output in reversed(outputs.values()):
            if output.identity.kind in ("train", "adopt"):
                for link in output.parts.values():
                    self._add_ancestry(link)
        self._found.gaps = list(dict.fromkeys(self._found.gaps))
        return self._found

    def _outputs(self) -> dict[str, Artifact]:
        outputs = {}
        for name, step in self._run.steps().items():
            if step.artifact and (output := self._store.manifest(step.artifact)):
                outputs[name] = output
            elif step.artifact:
                self._found.gaps.append(f"the store has lost {step.artifact}")
        return outputs

    def _add_scores(
        self, scores: Scores, result: Artifact, scenes: Artifact | None, steps: dict[str, Artifact]
    ) -> None:
        for score in scores.scores:
            stage = steps.get(score.policy) if score.by_seed else None
            entry = ScoreEntry(
                **score.model_dump(include=set(ScoreEntry.model_fields)),
                **dict(self._entry(result)),
                checkpoints=[link.digest for link in stage.parts.values()] if stage else [],
                data=scenes.digest if scenes else None,
            )
            self._found.scores.append(entry)
        if scenes:
            self._add_data(scenes)

    def _add_ancestry(self, checkpoint: Link) -> None:
        ancestry = self._genealogy.of(checkpoint)
        for stage in ancestry.stages:
            self._add_stage(stage)
        if ancestry.stages:  # an imported copy can have another digest than its original
            original = self._found.checkpoints[ancestry.stages[0].checkpoint.digest]
            self._found.checkpoints[checkpoint.digest] = original
        if weights := ancestry.weights:
            self._found.initial_weights[weights.digest] = self._entry(self._store.get(weights.path))
        self._found.gaps += ancestry.gaps

    def _add_stage(self, stage: Ancestor) -> None:
        checkpoint, index = stage.checkpoint, stage.cache
        self._found.checkpoints[checkpoint.digest] = CheckpointEntry(
            **dict(self._entry(checkpoint)),
            name=self._maker(checkpoint).name,
            start=checkpoint.inputs["start"].digest,
            cache=checkpoint.inputs["cache"].digest,
        )
        if index and index.digest not in self._found.caches:
            counts = DataCounts.of(self._store, index)
            self._found.caches[index.digest] = CacheEntry(
                **dict(self._entry(index)),
                samples=counts.roles["train"].samples if counts else None,
                data=index.inputs["snapshot"].digest,
            )
        if stage.snapshot:
            self._add_data(stage.snapshot)

    def _add_data(self, data: Artifact) -> None:
        if data.digest not in self._found.data:
            snapshot = Snapshot.of(self._store, data)
            self._found.data[data.digest] = DataEntry(
                **dict(self._entry(data)),
                name=data_name(data),
                logs=snapshot.logs if snapshot else [],
            )

    def _entry(self, artifact: Artifact) -> Entry:
        return Entry(uri=self._store.files.uri(artifact.path), made_by=self._maker(artifact).origin)

    def _maker(self, artifact: Artifact) -> _Maker:
        unknown = _Maker("unknown", Origin(run=artifact.run))
        return self._made_in(artifact.run).get(artifact.path, unknown)

    def _read_makers(self, run_id: str) -> dict[str, _Maker]:
        """By the path of each result and checkpoint. Empty if the run's record is gone."""
        makers = {}
        with suppress(UsageError):
            members = Run.open(self._store, run_id).members()[::-1]  # a sweep's baseline wins
            tasks = ((one, task) for one in members for task in one.record.tasks)
            for run, task in tasks:
                step = run.step(task.name)
                if step.artifact is None:
                    continue
                origin = Origin(run=run.id, code_version=run.record.code_version, image=step.image)
                makers[step.artifact] = _Maker(task.name, origin)
                if task.kind == "train" and (made := self._store.manifest(step.artifact)):
                    for seed, link in made.parts.items():
                        makers[link.path] = _Maker(f"{task.name}/{seed}", origin)
        return makers
