from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from roadworks.benchmarks.official.alpasim.config import (
    AlpaSimNuPlanConfig,
    AlpaSimPhysicalAIConfig,
)
from roadworks.benchmarks.official.config import PluginSimulatorConfig
from roadworks.benchmarks.official.hugsim.config import HugsimConfig
from roadworks.benchmarks.official.navsim.config import NavsimV1Config, NavsimV2Config
from roadworks.benchmarks.official.odyssey.config import OdysseyConfig
from roadworks.settings import ImportPath, Settings
from roadworks.sim.config import SimulatorConfig, WarpRange


class RolloutConfig(SimulatorConfig):
    shortest_scene_s: PositiveFloat
    longest_scene_s: PositiveFloat
    """A longer log is cut into equal scenes."""
    videos: NonNegativeInt

    @model_validator(mode="after")
    def _leaves_time_to_drive(self) -> Self:
        if not self.warm_up_s + 1 <= self.shortest_scene_s <= self.longest_scene_s / 2:
            raise ValueError("shortest_scene_s must lie from warm_up_s + 1 to longest_scene_s / 2")
        return self


class ClosedLoopConfig(RolloutConfig):
    target: ClassVar[str] = "roadworks.benchmarks.closed_loop:ClosedLoop"
    kind: Literal["sim-closed-loop"]


class ReactiveConfig(RolloutConfig):
    target: ClassVar[str] = "roadworks.benchmarks.reactive:Reactive"
    kind: Literal["sim-reactive"]


class ReprojectedConfig(RolloutConfig):
    target: ClassVar[str] = "roadworks.benchmarks.reprojected:Reprojected"
    kind: Literal["sim-reprojected"]
    valid: WarpRange


class PdmConfig(Settings):
    rate_hz: PositiveFloat
    past_s: Annotated[float, Field(ge=1.5)]


class PdmsConfig(PdmConfig):
    target: ClassVar[str] = "roadworks.benchmarks.pdm:Pdms"
    kind: Literal["sim-pdms"]


class EpdmsConfig(PdmConfig):
    target: ClassVar[str] = "roadworks.benchmarks.pdm:Epdms"
    kind: Literal["sim-epdms"]
    reactive: bool
    """Whether vehicles react to each plan as NAVSIM's do, instead of being replayed."""


class OpenLoopConfig(Settings):
    target: ClassVar[str] = "roadworks.benchmarks.open_loop:OpenLoop"
    kind: Literal["open-loop"]
    rate_hz: PositiveFloat
    past_s: PositiveFloat
    horizon_s: Annotated[float, Field(ge=3, le=8, multiple_of=0.5)]


class PluginBenchmarkConfig(Settings):
    kind: Literal["plugin"]
    target: ImportPath
    """A subclass of `roadworks.benchmarks.benchmark.Benchmark`."""
    options: dict[str, Any] = {}


BuiltInBenchmarkConfig = (
    ClosedLoopConfig
    | ReactiveConfig
    | ReprojectedConfig
    | PdmsConfig
    | EpdmsConfig
    | OpenLoopConfig
    | PluginBenchmarkConfig
)
OfficialBenchmarkConfig = (
    AlpaSimPhysicalAIConfig
    | AlpaSimNuPlanConfig
    | OdysseyConfig
    | HugsimConfig
    | NavsimV1Config
    | NavsimV2Config
    | PluginSimulatorConfig
)
BenchmarkConfig = Annotated[
    BuiltInBenchmarkConfig | OfficialBenchmarkConfig, Field(discriminator="kind")
]
