"""What each component is told."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from roadworks.benchmarks.config import BenchmarkConfig, OfficialBenchmarkConfig
from roadworks.benchmarks.official.config import Size
from roadworks.benchmarks.video.config import VideoBenchmarkConfig
from roadworks.cache.config import CacheConfig
from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.logs.config import DataConfig
from roadworks.mining.config import Search, Simulator
from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.config import FrameSize, ReinjectionConfig
from roadworks.policies.vital.config import HardScenesConfig
from roadworks.scene.config import Cameras, LabelConfig, ObservationConfig
from roadworks.settings import Runtime, Settings
from roadworks.sim.config import WorldConfig
from roadworks.store.artifacts import Link
from roadworks.training.config import StageConfig

Device = Literal["auto", "cpu", "cuda"]
Control = Literal["expert", "constant-velocity"]
Shard = tuple[NonNegativeInt, PositiveInt]
"""Its number, and how many there are."""

THE_LOGS = "the logs"
"""Among a key's inputs, what `list-logs` finds outside the store."""


class GenerateStep(Settings):
    world: WorldConfig


class SnapshotStep(Settings):
    data: DataConfig


class HashShardStep(SnapshotStep):
    shard: Shard


class CacheShardStep(Settings):
    data: DataConfig
    observation: ObservationConfig
    labels: LabelConfig
    cache: CacheConfig
    shard: Shard


class IndexStep(Settings):
    pass


class WeightsStep(NetworkSpec):
    pass


class TrainStep(NetworkSpec):
    stage: StageConfig
    seeds: tuple[int, ...]
    start_from: str
    """The step that gives downloaded weights, or each seed's previous checkpoint."""
    samples_from: str | None = None
    """A step that gives each seed a table of its own samples from the cache."""
    mined_by: Runtime[tuple[str, ...]] = ()
    """The shards of a step that mines further samples. A seed's key covers its own samples."""
    weights_from: str | None = None
    """A step that gives downloaded weights for the modules that the previous checkpoint lacks."""
    device: Runtime[Device]


class HardScenesStep(NetworkSpec):
    search: HardScenesConfig
    data: DataConfig
    seeds: tuple[int, ...]
    start_from: str
    device: Runtime[Device]


class DrivingStep(Settings):
    """One that lets each seed of a stage drive in a built-in simulator."""

    stage: str
    simulator: Simulator
    data: DataConfig
    device: Runtime[Device]


class MineStep(DrivingStep):
    search: Search
    jpeg_quality: int
    shard: Shard


class TuneStep(DrivingStep):
    driver: DriverConfig


class AdoptStep(Settings):
    """Checkpoints that were trained elsewhere."""

    name: str
    """As a user would type it."""
    stage: str
    checkpoints: dict[str, Link]
    """Under the names of a training step's parts."""
    networks: tuple[str, ...]
    """The modules that they need."""


class EvaluateStep(Settings):
    name: str
    benchmark: BenchmarkConfig
    data: DataConfig
    stages: tuple[str, ...]
    controls: tuple[Control, ...]
    driver: DriverConfig = PLAIN
    device: Runtime[Device]


class FeaturesStep(Settings):
    """A pretrained timm network."""

    name: str
    size: FrameSize


class VideoStep(Settings):
    name: str
    benchmark: VideoBenchmarkConfig
    reinjection: ReinjectionConfig
    data: DataConfig
    stage: str
    device: Runtime[Device]


class ScenesStep(Settings):
    benchmark: OfficialBenchmarkConfig
    cameras: Cameras
    """Those of the policy that is yet to be trained."""


class OfficialStep(Settings):
    benchmark: OfficialBenchmarkConfig
    name: str
    scenes_from: str
    stage: str
    driver: DriverConfig = PLAIN
    device: Runtime[Device]
    policy_size: Runtime[Size]
    """Of the container beside the simulator's."""


class SweepEntry(Settings):
    name: str
    overrides: tuple[str, ...]
    against: str | None
    """The variant that it is compared with. None for the baseline."""
    benchmarks: dict[str, str]
    """For each, the step that should have scored it."""


class SweepStep(Settings):
    title: str
    variants: tuple[SweepEntry, ...]


class ReportStep(Settings):
    title: str
    stages: tuple[str, ...]
    benchmarks: dict[str, str]
    """For each, the step that should have scored it."""
