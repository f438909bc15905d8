"""`sim-closed-loop`: the built-in simulator, scored by AlpaSim's rule."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.config import ClosedLoopConfig
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.scene.driving import Driver
from roadworks.scoring.scene_score import Failure, score_scene
from roadworks.sim.closed_loop import Scene, simulate
from roadworks.sim.video import write_video

_AT_ONCE = 64


class ClosedLoop(Benchmark):
    scorer, metric, higher_is_better = "scene-score/1", "score", True
    config: ClosedLoopConfig
    scenes: dict[str, Scene]

    def add(self, log: Log) -> None:
        drive = log.drive
        if drive.road is None:
            raise UnusableLog("no map")
        if drive.duration_s < self.config.shortest_scene_s:
            raise UnusableLog("too short")
        count = math.ceil(drive.duration_s / self.config.longest_scene_s)
        for start_s, end_s in pairwise(np.linspace(0, drive.duration_s, count + 1).round(1)):
            self.scenes[f"{drive.name}@{start_s:g}s"] = Scene(drive, start_s, end_s)

    def run(self, driver: Driver, folder: Path) -> list[dict[str, Any]]:
        scenes, rollouts = list(self.scenes.values()), []
        for start in range(0, len(scenes), _AT_ONCE):
            rollouts += simulate(scenes[start : start + _AT_ONCE], driver, self.config)
        rows: list[dict[str, Any]] = []
        last_steps = []
        for name, scene, rollout in zip(self.scenes, scenes, rollouts, strict=True):
            result = score_scene(
                scene.drive, scene.times_s, rollout.poses, rollout.first_driven_step
            )
            last_steps.append(result.last_step)
            rows.append(
                {
                    "scene": name,
                    "log": scene.drive.name,
                    "tags": list(scene.drive.tags),
                    "rendered": True,
                    "score": 100 * result.score,
                    "failure": result.failure,
                    "progress": result.progress,
                    "distance_m": result.distance_m,
                    "video": None,
                }
            )
        for index in _worth_watching(rows, self.config.videos if driver.frame_ages_s else 0):
            rows[index]["video"] = f"rollout-{index}.mp4"
            write_video(rollouts[index], last_steps[index], folder / rows[index]["video"])
        return rows

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        rates = {reason: (table["failure"] == reason).mean() for reason in get_args(Failure)}
        incidents = table["failure"].isin(["collision_at_fault", "offroad"]).sum()
        km = table["distance_m"].sum() / 1000
        return rates | {"km": km, "km_per_incident": km / incidents if incidents else math.nan}


def _worth_watching(rows: Sequence[dict[str, Any]], count: int) -> list[int]:
    """Failures for up to half, then scenes of kinds not yet shown, then any."""
    chosen = [index for index, row in enumerate(rows) if row["failure"]][: count // 2]
    while len(chosen) < min(count, len(rows)):
        shown = {tag for index in chosen for tag in rows[index]["tags"]}
        others = (index for index in range(len(rows)) if index not in chosen)
        chosen.append(max(others, key=lambda index: bool(set(rows[index]["tags"]) - shown)))
    return chosen
