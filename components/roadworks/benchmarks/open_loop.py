"""`open-loop`: single plans from recorded moments, against what the recording did next."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.config import OpenLoopConfig
from roadworks.benchmarks.moments import Moment, plans_at
from roadworks.logs.log import Log
from roadworks.logs.moments import Window, choose_moments
from roadworks.scene.driving import Driver
from roadworks.scoring.open_loop import open_loop_metrics
from roadworks.sim.video import Film


class OpenLoop(Benchmark):
    scorer, metric, higher_is_better = "open-loop/1", "ade_m", False
    config: OpenLoopConfig
    scenes: dict[str, Moment]

    def add(self, log: Log) -> None:
        drive, config = log.drive, self.config
        footage = log.footage(self.missing_camera, self.cameras)
        window = Window(config.past_s, config.horizon_s, config.horizon_s)
        frames, rejected = choose_moments(drive, footage.times_s, config.rate_hz, window)
        moments = [Moment(drive, footage, frame) for frame in frames]
        footage.check([*frames, *(now.earlier(config.past_s).frame for now in moments)])
        self.left_out += rejected
        self.scenes |= {moment.name: moment for moment in moments}

    def run(self, driver: Driver, folder: Path) -> Iterator[dict[str, Any]]:
        moments, horizon_s = self.scenes.values(), self.config.horizon_s
        for moment, plan in zip(moments, plans_at(moments, driver, horizon_s), strict=True):
            yield moment.columns | open_loop_metrics(moment.drive, moment.time_s, plan, horizon_s)

    def film(self, scene: str, driver: Driver) -> Film:
        return self.scenes[scene].film(driver)

    def stretch_s(self, scene: str) -> tuple[float, float]:
        now_s = self.scenes[scene].time_s
        return now_s, now_s + self.config.horizon_s

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        kinds = ("fde", "l2_", "collision_")
        return {
            name: table[name].mean() for kind in kinds for name in table if name.startswith(kind)
        }
