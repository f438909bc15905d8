"""What a report found of evaluation scenes in the training data."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel

from roadworks.store.results import JsonFile

LeakKind = Literal["content", "name", "distance"]


class Leak(BaseModel):
    scene: str
    kind: LeakKind
    log: str
    """The training log that matches, or the nearest."""
    distance_m: float | None = None


class CleanScore(BaseModel):
    mean: float | None
    low: float | None
    high: float | None
    scenes: int


class BenchmarkLeaks(BaseModel):
    scenes: int
    leaks: list[Leak]
    validation_scenes: int
    """Those from logs that gave validation losses. They do not count as leaks."""
    unchecked: list[str]
    without: dict[str, CleanScore]
    """Each policy's score on the other scenes, if there are leaks."""

    @property
    def counts(self) -> Counter[LeakKind]:
        return Counter(leak.kind for leak in self.leaks)


class Leakage(JsonFile):
    file_name = "leakage.json"
    training_logs: int
    near_m: float
    gaps: list[str]
    """Why the checkpoints may have seen more."""
    benchmarks: dict[str, BenchmarkLeaks]
