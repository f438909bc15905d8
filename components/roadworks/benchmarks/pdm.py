"""`sim-pdms` and `sim-epdms`: single plans under NAVSIM's rules, on any log with a map."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.config import EpdmsConfig, PdmConfig
from roadworks.benchmarks.moments import Moment, plans_at
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.logs.moments import Window, choose_moments
from roadworks.scene.driving import Driver
from roadworks.scoring import pdm
from roadworks.scoring.pdm.scene import AGENT_TIMES_S, FRAME_S, PLAN_TIMES_S
from roadworks.sim.video import Film

_PREVIOUS_FRAME_TOLERANCE_S = 0.05
_ZEROES = {
    "nc": "collision_at_fault",
    "dac": "offroad",
    "ddc": "wrong_direction",
    "tlc": "red_light",
}


@dataclass(frozen=True)
class _Case:
    now: Moment
    previous: Moment | None  # of the plan that extended comfort compares with
    scene: pdm.PdmScene


class Pdms(Benchmark):
    scorer, metric, higher_is_better = "pdms/1", "score", True
    version: ClassVar[pdm.Version] = "v1"
    parts: ClassVar[tuple[str, ...]] = ("nc", "dac", "ddc", "ep", "ttc", "comfort")
    config: PdmConfig
    scenes: dict[str, _Case]

    def add(self, log: Log) -> None:
        drive, config = log.drive, self.config
        if drive.road is None:
            raise UnusableLog("no map")
        footage = log.footage(self.missing_camera, self.cameras)
        window = Window(config.past_s, AGENT_TIMES_S[-1], PLAN_TIMES_S[-1])
        frames, rejected = choose_moments(drive, footage.times_s, config.rate_hz, window)
        moments = [Moment(drive, footage, frame) for frame in frames]
        ages_s = np.arange(0, config.past_s + FRAME_S / 2, FRAME_S)
        footage.check(now.earlier(age_s).frame for now in moments for age_s in ages_s)
        self.left_out += rejected
        lane_map = pdm.lane_map_of(drive.road)
        for now in moments:
            try:
                scene = pdm.scene_from_drive(drive, now.time_s, lane_map)
            except pdm.Unscorable as fault:
                self.left_out[fault.reason] += 1
            else:
                self.scenes[now.name] = _Case(now, self._previous(now), scene)

    def run(self, driver: Driver, folder: Path) -> Iterator[dict[str, Any]]:
        for _, of_log in groupby(self.scenes.values(), key=lambda case: case.now.drive.name):
            cases = list(of_log)
            asked = {one.frame: one for case in cases for one in (case.previous, case.now) if one}
            frames = sorted(asked)
            plans = plans_at([asked[frame] for frame in frames], driver, PLAN_TIMES_S[-1])
            poses = {
                frame: plan.at(PLAN_TIMES_S)[None]
                for frame, plan in zip(frames, plans, strict=True)
            }
            for case in cases:
                scorer = self._scorer(case.scene)
                previous = poses[case.previous.frame] if case.previous else None
                scores = scorer.score(poses[case.now.frame], previous)
                faults = (_ZEROES.get(name) for name in self.parts if scores.parts[name][0] == 0)
                yield case.now.columns | {
                    "score": 100 * scores.total[0],
                    **{name: scores.parts[name][0] for name in self.parts},
                    "failure": next(filter(None, faults), None) if scores.total[0] == 0 else None,
                    **({"forgiven": list(scorer.forgiven)} if self.version == "v2" else {}),
                }

    def film(self, scene: str, driver: Driver) -> Film:
        return self.scenes[scene].now.film(driver)

    def stretch_s(self, scene: str) -> tuple[float, float]:
        now_s = self.scenes[scene].now.time_s
        return now_s, now_s + PLAN_TIMES_S[-1]

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        return {name: table[name].mean() for name in self.parts}

    def _previous(self, now: Moment) -> Moment | None:
        return None

    def _scorer(self, scene: pdm.PdmScene) -> pdm.Scorer:
        return pdm.Scorer(scene, self.version)


class Epdms(Pdms):
    scorer, version = "epdms/1", "v2"
    parts = ("nc", "dac", "ddc", "tlc", "ep", "ttc", "lk", "hc", "ec")
    config: EpdmsConfig

    def _previous(self, now: Moment) -> Moment | None:
        then = now.earlier(FRAME_S)
        timely = abs(now.time_s - then.time_s - FRAME_S) <= _PREVIOUS_FRAME_TOLERANCE_S
        return then if timely else None

    def _scorer(self, scene: pdm.PdmScene) -> pdm.Scorer:
        return pdm.Scorer(scene, self.version, reactive=self.config.reactive)
