"""Small files in artifacts that the command line, MLflow and the report all read."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, computed_field

from roadworks.store.artifacts import Artifact, Store

PREDICTIONS_FILE = "predictions.png"
REPORT_FILE = "report.html"
TABLE_FILE = "scenes.parquet"
CHAMPION = "champion"
"""The registry's alias, and the policy name of that model's rows in a table of results."""


def seed_part(seed: int) -> str:
    """The name of a seed's checkpoint among the parts of a training step."""
    return f"seed-{seed}"


def result_part(policy: str, seed: int | None) -> str:
    """The name of one driver's results among the parts of an evaluation."""
    return policy if seed is None else f"{policy}/{seed_part(seed)}"


def scenes_step(evaluation: Mapping[str, Any]) -> str:
    """From an evaluation's config, the step whose result holds the data that it scores on."""
    return str(evaluation.get("scenes_from", "snapshot"))


def data_name(data: Artifact) -> str:
    """Of that step's result: a snapshot's sources, or the official benchmark that lists scenes."""
    config = data.identity.config
    return "+".join(config["data"]["sources"]) if "data" in config else config["benchmark"]["kind"]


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


class Panel(JsonFile):
    """Each seed's closed-loop score on the tuning scenes. Empty if there are none."""

    file_name = "panel.json"
    scenes: int = 0
    scores: dict[int, float] = {}


class Score(BaseModel):
    benchmark: str
    policy: str
    official: bool
    metric: str
    mean: float | None
    low: float | None
    high: float | None
    """A 95 % interval over the choice of logs and of training seeds. None with one log."""
    scenes: int
    out_of_domain: bool
    """Scored on rendered images, but trained on recorded ones only."""
    selector: bool = False
    veto: bool = False
    scorer: str
    by_seed: dict[int, float | None]
    details: dict[str, float | None]

    @property
    def options(self) -> str:
        """The driver's that were on, as in `selector and veto`."""
        return " and ".join(name for name in ("selector", "veto") if getattr(self, name))


class Scores(JsonFile):
    file_name = "scores.json"
    scores: list[Score]
    higher_is_better: bool
    left_out: dict[str, int]
    """How many evaluation logs or scenes the benchmark cannot use, by reason."""
    published_scenes: int | None = None
    navigation: str | None = None
    """These two are for a benchmark in its makers' simulator."""


class RoleCounts(BaseModel):
    logs: int = 0
    samples: int = 0
    rendered_samples: int = 0


class DataCounts(JsonFile):
    file_name = "counts.json"
    roles: dict[str, RoleCounts]
    rejected_logs: dict[str, int]
    rejected_samples: dict[str, int]


class Difference(BaseModel):
    """A candidate against a baseline, on the same scenes of one benchmark."""

    metric: str
    higher_is_better: bool
    baseline: float
    candidate: float
    mean: float
    """The candidate's minus the baseline's."""
    low: float | None
    high: float | None
    """A paired 95 % interval over the choice of logs and of training seeds. See `caveat`."""
    wins: int
    losses: int
    """Scenes on which the candidate, as the mean of its seeds, is better and worse."""
    scenes: int
    logs: int
    seeds: tuple[int, int]
    """How many the baseline and the candidate have. A control has none."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finding(self) -> Literal["better", "worse", "not distinguishable"]:
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return "not distinguishable"
        return "better" if (self.low > 0) == self.higher_is_better else "worse"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def caveat(self) -> str | None:
        """What the interval leaves out."""
        if self.low is None:
            return "All scenes come from one log, so there is no interval."
        if 1 not in self.seeds:
            return None
        who = {0: "The baseline has", 1: "The candidate has"}[self.seeds.index(1)]
        return (
            f"{'Each side has' if self.seeds == (1, 1) else who} one seed, so the interval leaves "
            "out how much another training would differ. It speaks of checkpoints, not recipes."
        )


class Verdict(JsonFile):
    file_name = "verdict.json"
    model: str
    outcome: Literal["accepted", "refused", "unchanged"]
    """An accepted challenger is champion only once `promote` has run."""
    reasons: list[str]
    notes: list[str]
    """On the choice of the seed and the scenes."""
    challenger: str
    champion: int | None
    """The version that held the title before this run."""
    primary: str
    comparisons: dict[str, Difference]
    """The challenger is the candidate, and the champion the baseline."""
