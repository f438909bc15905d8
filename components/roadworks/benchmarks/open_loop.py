"""`open-loop`: single plans from recorded moments, against what the recording did next."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.config import OpenLoopConfig
from roadworks.errors import UsageError
from roadworks.logs.log import Log
from roadworks.logs.moments import Window, choose_moments
from roadworks.scene.drive import TIME_TOLERANCE_S, Drive, Footage
from roadworks.scene.driving import Driver, Frame, Situation
from roadworks.scene.geometry import nearest
from roadworks.scoring.open_loop import open_loop_metrics

_AT_ONCE = 32


@dataclass(frozen=True)
class _Moment:
    name: str
    drive: Drive
    footage: Footage
    frame: int

    @property
    def time_s(self) -> float:
        return float(self.footage.times_s[self.frame])


class OpenLoop(Benchmark):
    scorer, metric, higher_is_better = "open-loop/1", "ade_m", False
    config: OpenLoopConfig
    scenes: dict[str, _Moment]

    def add(self, log: Log) -> None:
        drive, footage, config = log.drive, log.footage(self.missing_camera), self.config
        window = Window(config.past_s, config.horizon_s, config.horizon_s)
        frames, rejected = choose_moments(drive, footage.times_s, config.rate_hz, window)
        if log.camera is not None:
            # Damage shows now, not halfway through a driver's run.
            earlier = nearest(footage.times_s, footage.times_s[frames] - config.past_s)
            deque(footage.frames(sorted({*earlier.tolist(), *frames})), maxlen=0)
        self.left_out += rejected
        for frame in frames:
            name = f"{drive.name}@{footage.times_s[frame]:.2f}s"
            self.scenes[name] = _Moment(name, drive, footage, frame)

    def run(self, driver: Driver, folder: Path) -> Iterator[dict[str, Any]]:
        waiting: list[tuple[_Moment, Situation]] = []
        for _, moments in groupby(self.scenes.values(), key=lambda moment: moment.drive.name):
            for pair in _situations(list(moments), driver):
                waiting.append(pair)
                if len(waiting) == _AT_ONCE:
                    yield from self._score(waiting, driver)
                    waiting = []
        if waiting:
            yield from self._score(waiting, driver)

    def _score(
        self, pairs: list[tuple[_Moment, Situation]], driver: Driver
    ) -> Iterator[dict[str, Any]]:
        horizon_s, plans = self.config.horizon_s, driver.plan([now for _, now in pairs])
        for (moment, _), plan in zip(pairs, plans, strict=True):
            if plan.times_s[-1] < horizon_s - TIME_TOLERANCE_S:
                raise UsageError(
                    f"A plan of {plan.times_s[-1]:g} s is short of horizon_s={horizon_s}."
                )
            yield {
                "scene": moment.name,
                "log": moment.drive.name,
                "tags": list(moment.drive.tags),
                "rendered": moment.footage.rendered,
                **open_loop_metrics(moment.drive, moment.time_s, plan, horizon_s),
            }

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        kinds = ("fde", "l2_", "collision_")
        return {
            name: table[name].mean() for kind in kinds for name in table if name.startswith(kind)
        }


def _situations(moments: list[_Moment], driver: Driver) -> Iterator[tuple[_Moment, Situation]]:
    """For the moments of one log, whose video is decoded once and never held whole."""
    drive, footage = moments[0].drive, moments[0].footage
    wanted = [
        sorted(
            {int(nearest(footage.times_s, moment.time_s - age_s)) for age_s in driver.frame_ages_s}
        )
        for moment in moments
    ]
    indices = sorted({index for shown in wanted for index in shown})
    decoded = zip(indices, footage.frames(indices), strict=True)
    held: dict[int, Frame] = {}
    for moment, shown in zip(moments, wanted, strict=True):
        while shown and shown[-1] not in held:
            index, image = next(decoded)
            held[index] = Frame(float(footage.times_s[index]), image)
        held = {index: frame for index, frame in held.items() if index >= shown[0]}
        now_s, frames = moment.time_s, [held[index] for index in shown]
        pose, speed = drive.poses_at(now_s), drive.speed_at(now_s)
        progress_m = drive.progress_at(now_s)
        yield moment, Situation(now_s, pose, speed, drive.route, progress_m, frames, drive)
