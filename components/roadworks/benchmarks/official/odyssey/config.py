from typing import ClassVar, Literal

from pydantic import NonNegativeInt

from roadworks.benchmarks.official.config import OfficialConfig
from roadworks.settings import NonEmpty, Runtime


class OdysseyConfig(OfficialConfig):
    """`scene_list` is `scenes.csv`, in the folder that holds the scenes."""

    target: ClassVar[str] = "roadworks.benchmarks.official.odyssey.adapter:Odyssey"
    kind: Literal["odyssey-nonreactive", "odyssey-reactive"]
    maps: Runtime[str]
    """nuPlan's maps. Odyssey locks them, so each GPU of each shard gets a copy."""
    fixer_python: Runtime[str]
    """The interpreter of Odyssey's image restorer."""
    gpu_indices: Runtime[NonEmpty[tuple[NonNegativeInt, ...]]] = (0,)
    """As `nvidia-smi` lists them. Each drives one scene at a time."""
