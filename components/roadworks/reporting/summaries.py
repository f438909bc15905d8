"""What `compare` and `leaderboard` ask and answer. The command line reads it without pandas."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from roadworks.store.config import StoreConfig
from roadworks.store.results import Difference, Score

FEW_LOGS = 10
"""Fewer can all agree by chance, which makes their interval too narrow."""


class Request(BaseModel):
    command: Literal["compare", "leaderboard"]
    store: StoreConfig
    names: list[str]
    """Each is `RUN[:STAGE]`. A leaderboard with none takes the newest `count` runs."""
    count: int = 0
    videos: int = 0
    page: Path | None


class Side(BaseModel):
    name: str
    overrides: tuple[str, ...]
    seeds: list[int]
    training_s: float | None
    """For one seed, through all its stages. None if the store cannot tell."""
    trained_on_metric_of: tuple[str, ...]
    options: str = ""
    """As in `Score`."""


class Outing(BaseModel):
    """One side in one scene."""

    mean: float
    seed: int
    """The seed that shows the change most clearly. The rest is about it."""
    score: float
    failure: str | None


class ChangedScene(BaseModel):
    log: str
    scene: str
    better: bool
    baseline: Outing
    candidate: Outing
    video: bytes | None = Field(None, exclude=True)


class BenchmarkComparison(BaseModel):
    difference: Difference
    warnings: list[str]
    by_scene_type: dict[str, Difference]
    by_tag: dict[str, Difference]
    by_failure: dict[str, Difference]
    """Of the percentage of rollouts that end for each reason."""
    changed_most: list[ChangedScene]


class DataDifference(BaseModel):
    """The logs that each side, or an ancestor, trained on."""

    baseline: int
    candidate: int
    added: list[str]
    removed: list[str]
    changed: list[str]

    @property
    def sentence(self) -> str:
        kinds = {"added": self.added, "removed": self.removed, "changed": self.changed}
        told = [f"{len(logs):,} {how}, such as {logs[0]}" for how, logs in kinds.items() if logs]
        if not told:
            return f"Training logs: the same {self.baseline:,}."
        return f"Training logs: {self.baseline:,} → {self.candidate:,} ({'; '.join(told)})."


class Comparison(BaseModel):
    baseline: Side
    candidate: Side
    benchmarks: dict[str, BenchmarkComparison]
    refused: dict[str, str]
    """For each benchmark that cannot be compared, why."""
    settings: dict[str, str]
    data: DataDifference | None
    """None if the store does not know one side's data."""
    page: Path

    @property
    def caveats(self) -> list[str]:
        caveats = (one.difference.caveat for one in self.benchmarks.values())
        return list(dict.fromkeys(filter(None, caveats)))

    @property
    def data_sentence(self) -> str:
        return self.data.sentence if self.data else "Training logs: unknown for at least one side."


Group = Literal["ranked", "trained on the metric", "out of domain", "control"]


class Standing(BaseModel):
    group: Group
    rank: int | None = None
    """Within its group. Controls and scores that are out of domain have none."""
    side: Side | None = None
    """None for a control."""
    score: Score
    leaks: int = 0
    """How many scenes overlap with its training data."""
    against_first: Difference | None = None

    @property
    def name(self) -> str:
        return self.side.name if self.side else self.score.policy


class Published(BaseModel):
    policy: str
    mean: float
    source: str


class Board(BaseModel):
    """The results on one scene list, under one scorer."""

    benchmark: str
    higher_is_better: bool
    standings: list[Standing]
    published: list[Published]

    @property
    def about(self) -> str:
        score, better = self.standings[0].score, "higher" if self.higher_is_better else "lower"
        kind = "official" if score.official else "not official"
        return (
            f"{score.metric}, {better} is better; {score.scenes:,} scenes; {score.scorer}; {kind}"
        )


class Overall(BaseModel):
    group: Group
    rank: int
    side: Side
    mean_rank: float
    scores: dict[str, Score]


class Leaderboard(BaseModel):
    overall: list[Overall]
    boards: list[Board]
    page: Path
    csv: Path
