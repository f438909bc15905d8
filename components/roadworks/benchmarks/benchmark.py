"""The interface of every benchmark."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from roadworks.errors import RoadworksError, UsageError
from roadworks.logs.config import MissingCamera
from roadworks.logs.log import Log
from roadworks.scene.config import FRONT_ONLY, Cameras
from roadworks.scene.driving import Driver
from roadworks.scene.geometry import Array


class Measure(ABC):
    """A fixed list of scenes and a metric, whether plans are scored or something else."""

    official: ClassVar[bool] = False
    scorer: ClassVar[str]
    """Names the rules and their version. Results under different ones are not comparable."""
    metric: ClassVar[str]
    """The column whose mean is the headline."""
    higher_is_better: ClassVar[bool]

    def __init__(
        self, config: Any, missing_camera: MissingCamera, cameras: Cameras = FRONT_ONLY
    ) -> None:
        """`cameras` are those that its drivers will look through."""
        self.config, self.missing_camera, self.cameras = config, missing_camera, cameras
        self.scenes: dict[str, Any] = {}
        """Fixed before any driver runs: each scene's name, and what `run` needs for it."""
        self.left_out = Counter[str]()

    @abstractmethod
    def add(self, log: Log) -> None:
        """Adds the log's scenes, or raises `UnusableLog`."""

    def stretch_s(self, scene: str) -> tuple[float, float] | None:
        """The part of its log that a scene covers, for the leakage check. None is all of it."""
        return None

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        """Further figures from one policy's rows alone. NaN where undefined."""
        return {}


class Benchmark(Measure):
    """Scores drivers."""

    @abstractmethod
    def run(self, driver: Driver, folder: Path) -> Iterable[dict[str, Any]]:
        """A row for each scene, with `scene`, `log`, `tags`, `rendered` and the metrics.

        Videos go into `folder`, with their file's name in a column `video`. A comparison
        breaks its results down by `scene_type` and `failure`, if the rows have them.
        """

    def film(self, scene: str, driver: Driver) -> Sequence[Array]:
        """One scene's pictures, as `sim.video` makes them. Empty if there is nothing to show."""
        return []

    def table(self, driver: Driver, folder: Path) -> pd.DataFrame:
        """The rows of `run`, provided that each rollout scores each scene exactly once."""
        if lacking := [camera for camera in driver.cameras if camera not in self.cameras]:
            raise UsageError(
                f"The policy needs the {lacking[0]} camera, which this benchmark lacks."
            )
        table = pd.DataFrame(self.run(driver, folder))
        if "rollout" not in table:
            table["rollout"] = 0
        rows = table.reindex(columns=["scene", "rollout", self.metric])
        scored = Counter(rows.dropna()[["scene", "rollout"]].itertuples(index=False, name=None))
        wanted = Counter(product(self.scenes, set(rows["rollout"]) or {0}))
        if odd := sorted({scene for scene, _ in (scored - wanted) + (wanted - scored)}):
            raise RoadworksError(f"The results differ from the scene list in {len(odd)}: {odd[0]}…")
        return table
