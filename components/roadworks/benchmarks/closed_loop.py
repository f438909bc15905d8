"""`sim-closed-loop`: the built-in simulator, scored by AlpaSim's rule."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, get_args

import numpy as np
import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.config import RolloutConfig
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.scene.drive import Drive
from roadworks.scene.driving import Driver
from roadworks.scene.scene_types import type_of_scene
from roadworks.scoring.scene_score import Failure, SceneScore, score_scene
from roadworks.scoring.veto import VETO_COUNTS, judge_veto
from roadworks.sim.closed_loop import Rollout, simulate
from roadworks.sim.scene import Scene
from roadworks.sim.video import Film, film_rollout, write_video


class ClosedLoop(Benchmark):
    scorer, metric, higher_is_better = "scene-score/1", "score", True
    scene_type: ClassVar[type[Scene]] = Scene
    at_once: ClassVar[int] = 64
    config: RolloutConfig
    scenes: dict[str, Scene]

    def add(self, log: Log) -> None:
        if log.drive.road is None:
            raise UnusableLog("no map")
        for name, stretch in self._stretches(log.drive).items():
            self.scenes[name] = self.scene_type(log.drive, *stretch)

    def drive(self, driver: Driver) -> Iterator[tuple[Rollout, SceneScore]]:
        """In the order of `scenes`."""
        scenes = list(self.scenes.values())
        for start in range(0, len(scenes), self.at_once):
            for rollout in simulate(scenes[start : start + self.at_once], driver, self.config):
                yield rollout, _scored(rollout)

    def run(self, driver: Driver, folder: Path) -> list[dict[str, Any]]:
        driven = list(self.drive(driver))
        rollouts, results = [rollout for rollout, _ in driven], [result for _, result in driven]
        rows = [
            {"scene": name} | self._columns(rollout, result)
            for name, rollout, result in zip(self.scenes, rollouts, results, strict=True)
        ]
        if any(plan.before_veto for rollout in rollouts for plan in rollout.plans.values()):
            for row, rollout, result in zip(rows, rollouts, results, strict=True):
                row |= dict.fromkeys(VETO_COUNTS, 0) | _veto_counts(rollout, result.last_step)
        for index in _worth_watching(rows, self.config.videos if driver.frame_ages_s else 0):
            rows[index]["video"] = f"rollout-{index}.mp4"
            film = film_rollout(rollouts[index], results[index].last_step, driver.cameras)
            write_video(film, folder / rows[index]["video"])
        return rows

    def film(self, scene: str, driver: Driver) -> Film:
        [rollout] = simulate([self.scenes[scene]], driver, self.config)
        return film_rollout(rollout, _scored(rollout).last_step, self.cameras)

    def stretch_s(self, scene: str) -> tuple[float, float]:
        return self.scenes[scene].start_s, self.scenes[scene].end_s

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        rates = {reason: (table["failure"] == reason).mean() for reason in get_args(Failure)}
        incidents = table["failure"].isin(["collision_at_fault", "offroad"]).sum()
        km = table["distance_m"].sum() / 1000
        distances = {"km": km, "km_per_incident": _ratio(km, incidents)}
        return rates | distances | _veto_details(table)

    def _stretches(self, drive: Drive) -> dict[str, tuple[float, float]]:
        """The start and end of each scene of a drive, by name."""
        if drive.duration_s < self.config.shortest_scene_s:
            raise UnusableLog("too short")
        count = math.ceil(drive.duration_s / self.config.longest_scene_s)
        cuts_s = np.linspace(0, drive.duration_s, count + 1).round(1)
        return {f"{drive.name}@{ends_s[0]:g}s": ends_s for ends_s in pairwise(cuts_s)}

    def _columns(self, rollout: Rollout, result: SceneScore) -> dict[str, Any]:
        scene = rollout.scene
        return {
            "log": scene.drive.name,
            "tags": list(scene.drive.tags),
            "scene_type": type_of_scene(scene.drive, scene.start_s, scene.end_s),
            "rendered": scene.rendered,
            "score": 100 * result.score,
            "failure": result.failure,
            "progress": result.progress,
            "distance_m": result.distance_m,
            "video": None,
        }


def _scored(rollout: Rollout) -> SceneScore:
    drive, times_s = rollout.scene.drive, rollout.scene.times_s
    return score_scene(drive, times_s, rollout.poses, rollout.first_driven_step, rollout.boxes)


def _veto_counts(rollout: Rollout, last_step: int) -> dict[str, int]:
    scene, plans = rollout.scene, rollout.plans
    scored = {step: plan for step, plan in plans.items() if step < last_step}
    return judge_veto(scene.drive.vehicle, scene.times_s, rollout.poses, rollout.boxes, scored)


def _veto_details(table: pd.DataFrame) -> dict[str, float]:
    if VETO_COUNTS[0] not in table:
        return {}
    brakes, needless, conflicts, missed = table[list(VETO_COUNTS)].sum(min_count=1)
    return {
        "brakes": brakes,
        "needless_share": _ratio(needless, brakes),
        "conflicts": conflicts,
        "missed_share": _ratio(missed, conflicts),
    }


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def _worth_watching(rows: Sequence[dict[str, Any]], count: int) -> list[int]:
    """Failures for up to half, then scenes of kinds not yet shown, then any."""
    chosen = [index for index, row in enumerate(rows) if row["failure"]][: count // 2]
    while len(chosen) < min(count, len(rows)):
        shown = {tag for index in chosen for tag in rows[index]["tags"]}
        others = (index for index in range(len(rows)) if index not in chosen)
        chosen.append(max(others, key=lambda index: bool(set(rows[index]["tags"]) - shown)))
    return chosen
