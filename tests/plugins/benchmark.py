"""A benchmark. Its config: `{kind: plugin, target: plugins.benchmark:SpeedError}`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.scene.driving import Driver, Frame, Situation


class SpeedError(Benchmark):
    """One plan at each log's first frame: how far off is its mean speed?"""

    scorer, metric, higher_is_better = "speed-error/1", "speed_error", False

    def add(self, log: Log) -> None:
        footage = log.footage(self.missing_camera, self.cameras)
        now_s, ahead_s = footage.times_s[0], self.config.options.get("ahead_s", 2.0)
        if not log.drive.covers(now_s + ahead_s):
            raise UnusableLog("too short")
        frames = [Frame(now_s, next(footage.frames([0], name)), name) for name in self.cameras]
        self.scenes[log.drive.name] = log.drive, frames, footage.rendered, ahead_s

    def run(self, driver: Driver, folder: Path) -> Iterator[dict[str, Any]]:
        for name, (drive, frames, rendered, ahead_s) in self.scenes.items():
            now_s = frames[0].time_s
            pose, later = drive.poses_at([now_s, now_s + ahead_s])
            speed, progress_m = drive.speed_at(now_s), drive.progress_at(now_s)
            now = Situation(now_s, pose, speed, drive.route, progress_m, frames, drive)
            [plan] = driver.plan([now])
            planned_m, driven_m = np.hypot(*plan.at(ahead_s)[:2]), np.hypot(*(later - pose)[:2])
            yield {
                "scene": name,
                "log": drive.name,
                "tags": list(drive.tags),
                "rendered": rendered,
                "speed_error": abs(planned_m - driven_m) / ahead_s,
            }
