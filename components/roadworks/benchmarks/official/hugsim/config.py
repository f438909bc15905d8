from typing import ClassVar, Literal

from roadworks.benchmarks.official.config import OfficialConfig
from roadworks.settings import NonEmpty, Runtime


class HugsimConfig(OfficialConfig):
    """`scene_list` is a set's folder of scenarios, with a folder for each data set."""

    target: ClassVar[str] = "roadworks.benchmarks.official.hugsim.adapter:Hugsim"
    kind: Literal["hugsim"]
    data: Runtime[str]
    """The folder that holds `HUGSIM/`, as `prepare_benchmark.py` leaves it."""
    nuscenes: Runtime[str]
    """The folder that holds nuScenes' `maps/`."""
    slots: Runtime[NonEmpty[tuple[str, ...]]] = ("0:1",)
    """A GPU's index, and how many episodes it runs at once."""
    deterministic_tracker: bool = False
    """Lifts the tracker's wall-clock budget, through which CPU load changes scores."""
    before_fixes: bool = False
    """Drives and scores as older papers did."""
