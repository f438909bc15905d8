from typing import ClassVar, Literal

from pydantic import PositiveFloat, PositiveInt

from roadworks.benchmarks.official.config import Installation, OfficialConfig
from roadworks.settings import Runtime


class AlpaSimConfig(OfficialConfig):
    data: Runtime[str]
    """The folder of the track's scenes."""
    rollouts: PositiveInt = 1
    rollouts_at_once: Runtime[PositiveInt] = 4
    """In each shard."""
    replan_s: PositiveFloat = 0.5
    overrides: tuple[str, ...] = ()
    """For AlpaSim's wizard, such as `controller=nonlinear`."""


class AlpaSimPhysicalAIConfig(AlpaSimConfig):
    target: ClassVar[str] = "roadworks.benchmarks.official.alpasim.tracks:PhysicalAI"
    kind: Literal["alpasim-physical-ai"]
    suite: str
    """The `test_suite_id` in `scene_list`."""
    renderer: Runtime[Installation]
    """NuRec. Its `python` is the program that takes `serve-grpc`."""
    ego_hoods: Runtime[str]
    """The folder with the masks of the ego's bonnet."""
    harmonizer: bool
    """The challenge renders without it. The published baseline was rendered with it."""


class AlpaSimNuPlanConfig(AlpaSimConfig):
    target: ClassVar[str] = "roadworks.benchmarks.official.alpasim.tracks:NuPlan"
    kind: Literal["alpasim-nuplan"]
