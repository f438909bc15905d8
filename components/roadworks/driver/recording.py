"""Keeps a driver's plans. Benchmarks are deterministic, so the plans bring any scene back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from roadworks.errors import RoadworksError
from roadworks.scene.config import FRONT_ONLY
from roadworks.scene.driving import Driver, Plan, Situation

PLANS_FILE = "plans.parquet"


class Recorder:
    def __init__(self, driver: Driver) -> None:
        self._driver, self.frame_ages_s, self.cameras = driver, driver.frame_ages_s, driver.cameras
        self._plans: dict[tuple[str, int], Plan] = {}

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        plans = self._driver.plan(situations)
        self._plans.update(zip(map(_key, situations), plans, strict=True))
        return plans

    def write(self, folder: Path) -> None:
        rows = [(*key, plan.times_s, plan.poses.ravel()) for key, plan in self._plans.items()]
        table = pd.DataFrame(rows, columns=["log", "time_ms", "times_s", "poses"])
        table.to_parquet(folder / PLANS_FILE)


class Replay:
    """Gives the plans that a `Recorder` wrote, with no network and no camera."""

    frame_ages_s, cameras = (), FRONT_ONLY

    def __init__(self, folder: Path) -> None:
        self._rows = pd.read_parquet(folder / PLANS_FILE).set_index(["log", "time_ms"])

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        try:
            rows = [self._rows.loc[_key(now)] for now in situations]
        except KeyError:
            raise RoadworksError("The benchmark has changed since these plans were made.") from None
        return [Plan(row["times_s"], np.reshape(row["poses"], (-1, 3))) for row in rows]


def _key(now: Situation) -> tuple[str, int]:
    return now.recording.name if now.recording else "", round(1000 * now.time_s)
