"""The interface of every official benchmark.

An adapter describes and translates. It starts no process and touches no store. For each shard of
scenes, the launch does this, with local processes or with the containers of one pod:

    in our environment                     in the makers' environment
                                           check needs()
    prepare(shard), enter serve(…)
                                           processes(shard), in their order
    leave serve(…), read(shard)

Each process builds its own adapter from the config, so an adapter keeps no state between calls.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import pandas as pd

from roadworks.benchmarks.official.config import Installation
from roadworks.scene.config import FRONT_ONLY, Cameras
from roadworks.scene.driving import Driver


@dataclass(frozen=True)
class Need:
    """A file or folder that the simulator must find."""

    path: str
    remedy: str
    """What to get, and which setting names it. A whole sentence."""


@dataclass(frozen=True)
class Scene:
    name: str
    log: str
    """The recording that it comes from. Intervals treat a log as one sample. Under the name
    that 123D gives it, the leakage check finds it among the training logs."""
    cameras: tuple[str, ...]
    """Those that show it, by the simulator's names. The policy's must be among them."""
    rendered: bool = True
    tags: tuple[str, ...] = ()
    group: str | None = None
    """Scenes that are scored together run in one shard, and are repeated together."""


@dataclass(frozen=True)
class Shard:
    scenes: tuple[Scene, ...]
    """Any whole groups of the list: a rerun deals out only the gaps."""
    folder: Path
    """Empty at first, writable by all of the shard's processes, and at the same path for each.
    The path is short enough for a Unix socket."""
    ports: tuple[int, ...]
    """Sixteen free ones in a row, on the loopback interface that the processes share."""
    cameras: Cameras = FRONT_ONLY
    """The policy's, for `prepare`. `config.cameras` has the simulator's name for each."""


@dataclass(frozen=True)
class Process:
    """A local process, or a container. It starts in the installation's `root`."""

    name: str
    """Lower-case letters, digits and hyphens. `policy` and `needs` are taken."""
    installation: Installation
    command: Sequence[str]
    """The whole command line, such as `[installation.python, "-m", …]`. No shell reads it."""
    role: Literal["init", "service", "main"] = "main"
    """The next process starts once an `init` has succeeded, or a `service` listens on its `port`.
    The one `main` comes last, and the shard ends with it."""
    port: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    """The installation's own `env` wins over it."""


@dataclass(frozen=True)
class Result:
    """One rollout that the benchmark has scored, however badly the policy drove."""

    scene: str
    score: float
    """From 0 to 100."""
    metrics: Mapping[str, float | str | None]
    """Every sub-score, so that `score` can be recomputed. None where undefined, never 0."""
    failure: str | None = None
    """The driving failure, if there was one, such as `collision_at_fault`."""
    rollout: int = 0


@dataclass(frozen=True)
class Crash:
    """A scene that the simulator could not finish or score. It stays a gap, and is never a 0."""

    scene: str
    reason: str


class Adapter(ABC):
    """One adapter gives one score. Odyssey's traffic modes are two kinds of benchmark."""

    metric: ClassVar[str]
    """What its makers call `Result.score`, as the table's column: `pdms`, `route_ds`."""
    published_scenes: ClassVar[int]
    """The length of the makers' list. A score over any other number is not marked official."""
    navigation: ClassVar[str]
    """Where the policy's route comes from, or `none`. It is recorded in every row."""
    kept: ClassVar[tuple[str, ...]] = ()
    """Glob patterns for the small files in a shard's folder that are stored with its rows."""

    def __init__(self, config: Any) -> None:
        self.config = config

    @property
    def rollouts(self) -> int:
        """Each scene needs a `Result` for every `rollout` below this."""
        return 1

    @abstractmethod
    def needs(self) -> Iterable[Need]:
        """What `main` must find before any rollout: at least its interpreter, code and data."""

    @abstractmethod
    def scenes(self) -> Sequence[Scene]:
        """The whole list, in a fixed order, read from `config.scene_list`, which exists.

        On a cluster this runs in our image, which sees the data volumes but not the simulator.
        """

    @abstractmethod
    def prepare(self, shard: Shard) -> None:
        """Writes into the shard's folder what the processes read: configs, scene names, shims.

        The makers' environment sees nothing else of ours.
        """

    @abstractmethod
    def serve(self, driver: Driver, shard: Shard) -> AbstractContextManager[object]:
        """The policy's server, in threads of its own. It listens on entry, and stops on exit.

        `driver` may be a control that wants no frames. If it raises, as on a plan with NaN, the
        launch ends the shard with that error; the server must only not invent a plan.
        """

    @abstractmethod
    def processes(self, shard: Shard) -> Sequence[Process]:
        """It must not look into the shard's folder, which on a cluster does not exist yet."""

    @abstractmethod
    def read(self, shard: Shard) -> Iterable[Result | Crash]:
        """What the result files hold, also after the simulator has died, or never started.

        A scene that is left out is a gap. A damaged file gives a `Crash` for its scene, or raises
        `RoadworksError`, as `result_files` does; what was yielded before that is kept.
        """

    def headline_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows whose plain mean of `metric` is the headline, with `scene`, `log` and `rollout`.

        `table` is one driver's complete results: `scene`, `log`, `group`, `rollout`, `failure`,
        `metric` and the sub-scores. NAVSIM v2 makes one row of each group's two stages.
        """
        return table

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        """The benchmark's further figures, from such a table. NaN where undefined."""
        return {}

    def write_extras(self, shards: Sequence[Path], out: Path) -> None:
        """Files for one driver's complete results, such as a submission, from those `kept`.

        `shards` are folders, oldest first. Where two hold the same scene, the later one counts.
        """
        return
