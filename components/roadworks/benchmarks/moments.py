"""Asks a driver for single plans at recorded moments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from roadworks.errors import UsageError
from roadworks.logs.rig import Rig
from roadworks.scene.drive import TIME_TOLERANCE_S, Drive
from roadworks.scene.driving import Driver, Frame, Plan, Situation
from roadworks.scene.geometry import nearest
from roadworks.scene.scene_types import type_of_scene
from roadworks.sim.video import Film, film_plan

_AT_ONCE = 32
_TYPED_OVER_S = 4.0


@dataclass(frozen=True)
class Moment:
    drive: Drive
    footage: Rig
    frame: int

    @property
    def time_s(self) -> float:
        return float(self.footage.times_s[self.frame])

    @property
    def name(self) -> str:
        return f"{self.drive.name}@{self.time_s:.2f}s"

    @property
    def columns(self) -> dict[str, Any]:
        """Those that every benchmark's rows start with."""
        return {
            "scene": self.name,
            "log": self.drive.name,
            "tags": list(self.drive.tags),
            "scene_type": type_of_scene(self.drive, self.time_s, self.time_s + _TYPED_OVER_S),
            "rendered": self.footage.rendered,
        }

    def earlier(self, age_s: float) -> "Moment":
        """At the frame nearest to that time."""
        frame = int(nearest(self.footage.times_s, self.time_s - age_s))
        return Moment(self.drive, self.footage, frame)

    def film(self, driver: Driver) -> Film:
        [plan], rig = plans_at([self], driver, 0.0), self.footage
        images = {camera: next(rig.frames([self.frame], camera)) for camera in rig.cameras}
        return film_plan(self.drive, self.time_s, images, plan)


def plans_at(moments: Iterable[Moment], driver: Driver, horizon_s: float) -> Iterator[Plan]:
    """A plan for each moment. Those of one log must come together, and in the order of time."""
    logs = groupby(moments, key=lambda moment: moment.drive.name)
    situations = (now for _, own in logs for now in situations_at(list(own), driver))
    while batch := list(islice(situations, _AT_ONCE)):
        for _, plan in zip(batch, driver.plan(batch), strict=True):
            if plan.times_s[-1] < horizon_s - TIME_TOLERANCE_S:
                raise UsageError(
                    f"A plan of {plan.times_s[-1]:g} s is short of horizon_s={horizon_s}."
                )
            yield plan


def situations_at(moments: Sequence[Moment], driver: Driver) -> Iterator[Situation]:
    """For the moments of one log, whose videos are decoded once and never held whole."""
    drive, footage, ages_s = moments[0].drive, moments[0].footage, driver.frame_ages_s
    wanted = [sorted({moment.earlier(age_s).frame for age_s in ages_s}) for moment in moments]
    indices = sorted({index for shown in wanted for index in shown})
    decoded = zip(indices, *(footage.frames(indices, name) for name in driver.cameras), strict=True)
    held: dict[int, list[Frame]] = {}
    for moment, shown in zip(moments, wanted, strict=True):
        while shown and shown[-1] not in held:
            index, *images = next(decoded)
            then_s = float(footage.times_s[index])
            held[index] = [
                Frame(then_s, *view) for view in zip(images, driver.cameras, strict=True)
            ]
        held = {index: frames for index, frames in held.items() if index >= shown[0]}
        now_s, frames = moment.time_s, [frame for index in shown for frame in held[index]]
        pose, speed = drive.poses_at(now_s), drive.speed_at(now_s)
        progress_m, trail = drive.progress_at(now_s), drive.trail_before(now_s)
        yield Situation(now_s, pose, speed, drive.route, progress_m, frames, drive, trail)
