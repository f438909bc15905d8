"""What the settings of all official benchmarks share."""

from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from roadworks.scene.config import CameraName
from roadworks.settings import ImportPath, Runtime, Settings


class Size(Settings):
    """What a container asks for."""

    cpus: PositiveFloat = 4
    memory_gb: PositiveFloat = 16
    gpus: NonNegativeInt = 0


class Installation(Size):
    """Where the user keeps a maker's program. On a cluster, paths are those inside `image`."""

    python: str
    root: str
    """The checkout, in which its commands start."""
    image: str | None = None
    """Needed on a cluster only."""
    env: dict[str, str] = {}
    secrets: dict[str, tuple[str, ...]] = {}
    """On a cluster: for each Secret, the keys that become variables of the same name."""


class OfficialConfig(Settings):
    """A subclass adds `target`, a literal `kind`, and its data's locations as `Runtime`."""

    target: ClassVar[str]
    """The import path of its `Adapter`."""
    kind: str
    simulator: Runtime[Installation]
    version: str
    """The makers' commit that is installed. Results of different ones are not compared."""
    scene_list: Runtime[str]
    """The file or folder that `Adapter.scenes` reads. Keys hash the scenes that it names."""
    expected_scenes: PositiveInt
    """A list of another length is refused."""
    limit: PositiveInt | None = None
    """Drives only so many scenes (or groups of them), for a trial. Its score is not official."""
    cameras: dict[CameraName, str]
    """The simulator's name for each camera that a policy may look through."""
    known_scores: Runtime[dict[str, float]] = {}
    """What constant velocity scores on a few scenes. The installation must reproduce them first."""
    known_score_tolerance: Runtime[PositiveFloat] = 0.5
    shards: Runtime[PositiveInt] = 1
    shards_at_once: Runtime[PositiveInt] = 1
    shard_hours: Runtime[PositiveFloat] = 24
    hours: Runtime[PositiveFloat] = 168
    """After which a cluster stops the step that waits for all shards of all seeds."""


class PluginSimulatorConfig(OfficialConfig):
    kind: Literal["plugin-simulator"]
    target: ImportPath  # type: ignore[misc]
    """A subclass of `roadworks.benchmarks.official.adapter.Adapter`."""
    options: dict[str, Any] = {}
