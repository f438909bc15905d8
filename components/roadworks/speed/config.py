"""What a row of the speed benchmarks is told, and what it finds."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, computed_field

from roadworks.benchmarks.config import RolloutConfig
from roadworks.cache.config import CacheConfig
from roadworks.driver.config import DriverConfig
from roadworks.policies.config import NetworkSpec
from roadworks.settings import Settings
from roadworks.training.config import StageConfig

Size = Literal["small", "large"]


class Goal(NamedTuple):
    measure: str
    """A function in this package, from a `Setup` and a `Size` to a `Case`."""
    unit: str
    target: float


GOALS = {
    "loader": Goal("data:loader", "samples/CPU-s", 2.5),
    "cache-build": Goal("data:cache_build", "frames/CPU-s", 8),
    "pretrain-step": Goal("networks:pretrain_step", "samples/s", 1.25),
    "midtrain-step": Goal("networks:midtrain_step", "samples/s", 1.25),
    "posttrain-stage": Goal("networks:posttrain_stage", "samples/s", 2),
    "simulator": Goal("simulator:closed_loop", "s/CPU-s", 200),
    "driver": Goal("networks:driver", "plans/s", 1.5),
}


class Setup(Settings):
    network: NetworkSpec
    pretrain: StageConfig
    midtrain: StageConfig
    posttrain: StageConfig
    seeds: tuple[int, ...]
    cache: CacheConfig
    closed_loop: RolloutConfig
    device: str
    logs: Path | None
    """A folder of 123D logs with a camera."""
    sizes: tuple[Size, ...]


class Case(BaseModel, frozen=True):
    """One input. `ours` and `baseline` are rates."""

    input: str
    ours: float
    baseline: float
    hardware: str
    fast_path: bool | None = None
    """Whether compiled or captured passes agreed with eager ones, where they were tried."""
    first_step_s: float | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ratio(self) -> float:
        return self.ours / self.baseline


class Row(BaseModel, frozen=True):
    name: str
    unit: str
    target: float
    cases: list[Case]
    peak_memory_gb: float
    """Of the process, baseline included."""
    peak_gpu_memory_gb: float | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ratio(self) -> float:
        """That of the worse input."""
        return min(case.ratio for case in self.cases)


class LatencySetup(Settings):
    checkpoint: Path
    driver: DriverConfig
    device: str
    scenes: int


class Latency(BaseModel, frozen=True):
    """From the camera's frames to one plan."""

    options: str
    median_ms: float
    p95_ms: float
    plans: int


class Latencies(BaseModel, frozen=True):
    rows: list[Latency]
    hardware: str
