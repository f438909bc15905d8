from typing import ClassVar, Literal

from roadworks.benchmarks.official.config import OfficialConfig
from roadworks.settings import Runtime, Settings


class Team(Settings):
    """Who the submission file says it is from."""

    name: str = ""
    authors: str = ""
    email: str = ""
    institution: str = ""
    country: str = ""


class NavsimConfig(OfficialConfig):
    split: str
    """The devkit's name for it. `scene_list` is the devkit's file that lists its tokens."""
    data: Runtime[str]
    """What the devkit calls `OPENSCENE_DATA_ROOT`."""
    maps: Runtime[str]
    metric_cache: Runtime[str]
    """What this version's `run_metric_caching.py` wrote for the split."""
    team: Team = Team()


class NavsimV1Config(NavsimConfig):
    target: ClassVar[str] = "roadworks.benchmarks.official.navsim.v1:NavsimV1"
    kind: Literal["navsim-v1"]


class NavsimV2Config(NavsimConfig):
    target: ClassVar[str] = "roadworks.benchmarks.official.navsim.v2:NavsimV2"
    kind: Literal["navsim-v2"]
