"""What the config of every run has, whatever its recipe."""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from roadworks.benchmarks.config import BenchmarkConfig, BuiltInBenchmarkConfig, OpenLoopConfig
from roadworks.cache.config import CacheConfig
from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.logs.config import DataConfig
from roadworks.reporting.config import PromoteConfig
from roadworks.scene.config import LabelConfig, ObservationConfig
from roadworks.settings import NonEmpty, Settings
from roadworks.sim.config import WorldConfig
from roadworks.steps.config import AdoptStep, Control, Device
from roadworks.store.config import StoreConfig
from roadworks.tracking.config import TrackingConfig
from roadworks_pipelines.graph import Graph, Resources

StepName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,29}$")]


class ResourcesConfig(Settings):
    generate: Resources
    cache: Resources
    train: Resources
    evaluate: Resources
    other: Resources


class VariantConfig(Settings):
    """Kept as its difference from the baseline, so that an override in a rerun reaches all."""

    overrides: tuple[str, ...]
    against: str
    changed: dict[str, Any]
    removed: tuple[tuple[str, ...], ...]


class SweepConfig(Settings):
    name: str
    variants: dict[str, VariantConfig]


class RunConfig(Settings):
    """A recipe is a subclass, which adds its model and its stages."""

    recipe: str
    profile: str
    seeds: NonEmpty[tuple[NonNegativeInt, ...]]
    device: Device
    store: StoreConfig
    tracking: TrackingConfig
    resources: ResourcesConfig

    data: DataConfig
    world: WorldConfig
    observation: ObservationConfig
    labels: LabelConfig
    cache: CacheConfig

    driver: DriverConfig = PLAIN
    controls: tuple[Control, ...]
    benchmarks: dict[StepName, BenchmarkConfig | None] = {}
    promote: PromoteConfig
    evaluated: AdoptStep | None = None
    """Set by `roadworks evaluate`: these checkpoints take the recipe's place."""
    sweep: SweepConfig | None = None
    """Set by `sweep=`. The other settings are then the baseline's."""

    @abstractmethod
    def graph(self) -> Graph:
        """The recipe's steps."""

    @property
    def scores_on_logs(self) -> bool:
        return any(isinstance(one, BuiltInBenchmarkConfig) for one in self.benchmarks.values())

    @field_validator("seeds", "controls")
    @classmethod
    def _distinct(cls, values: tuple[object, ...]) -> tuple[object, ...]:
        if len(set(values)) < len(values):
            raise ValueError("each may be named only once")
        return values

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.data.root and all(source.root is None for source in self.data.sources.values()):
            raise ValueError("data.root is set, but the data is generated. Add data=logs")
        plan_s = round(self.labels.waypoints * self.labels.waypoint_step_s, 6)
        for name, benchmark in self.benchmarks.items():
            if benchmark and benchmark.kind not in (name, "plugin", "plugin-simulator"):
                raise ValueError(f"benchmarks.{name}: {benchmark.kind} must keep its own name")
            if isinstance(benchmark, OpenLoopConfig) and benchmark.horizon_s > plan_s:
                raise ValueError(f"benchmarks.{name}.horizon_s is longer than a plan, {plan_s} s")
        if self.promote.enabled and self.benchmarks.get(self.promote.primary) is None:
            raise ValueError(
                f"promote.primary is {self.promote.primary}, which this run leaves out"
            )
        if self.promote.warm_start and not self.promote.enabled:
            raise ValueError("promote.warm_start needs promote.enabled=true")
        return self
