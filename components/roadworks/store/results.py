"""Small files in artifacts that the command line, MLflow and the report all read."""

from typing import ClassVar, Self

from pydantic import BaseModel

from roadworks.store.artifacts import Artifact, Store

PREDICTIONS_FILE = "predictions.png"
REPORT_FILE = "report.html"
TABLE_FILE = "scenes.parquet"


def seed_part(seed: int) -> str:
    """The name of a seed's checkpoint among the parts of a training step."""
    return f"seed-{seed}"


def result_part(policy: str, seed: int | None) -> str:
    """The name of one driver's results among the parts of an evaluation."""
    return policy if seed is None else f"{policy}/{seed_part(seed)}"


class JsonFile(BaseModel, ser_json_inf_nan="constants"):
    file_name: ClassVar[str]

    @classmethod
    def of(cls, store: Store, artifact: Artifact) -> Self | None:
        """None if the artifact has no such file."""
        data = store.files.read(f"{artifact.path}/{cls.file_name}")
        return None if data is None else cls.model_validate_json(data)

    def encoded(self) -> bytes:
        return self.model_dump_json().encode()


class Curves(JsonFile):
    """For each seed, and each name such as `val/waypoints`, the value at each logged step."""

    file_name = "curves.json"
    seeds: dict[int, dict[str, dict[int, float]]] = {}


class Score(BaseModel):
    benchmark: str
    policy: str
    official: bool
    metric: str
    mean: float | None
    low: float | None
    high: float | None
    """A 95 % interval over the choice of scenes. None with fewer than two logs."""
    scenes: int
    out_of_domain: bool
    """Scored on rendered images, but trained on recorded ones only."""
    scorer: str
    by_seed: dict[int, float | None]
    details: dict[str, float | None]


class Scores(JsonFile):
    file_name = "scores.json"
    scores: list[Score]
    higher_is_better: bool
    left_out: dict[str, int]
    """How many evaluation logs or scenes the benchmark cannot use, by reason."""


class RoleCounts(BaseModel):
    logs: int = 0
    samples: int = 0
    rendered_samples: int = 0


class DataCounts(JsonFile):
    file_name = "counts.json"
    roles: dict[str, RoleCounts]
    rejected_logs: dict[str, int]
    rejected_samples: dict[str, int]
