"""A rollout that failed, as if it had been logged: a drive, and its cameras' footage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from roadworks.logs.rig import Camera, Rig
from roadworks.mining.config import SearchConfig
from roadworks.scene.config import CameraName, Cameras
from roadworks.scene.drive import Drive, Traffic
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array
from roadworks.sim.closed_loop import Rollout, route_progress
from roadworks.sim.vehicle import STEP_S


@dataclass(frozen=True)
class Lesson:
    step: int
    plan: Plan
    """One that the simulator has certified from there."""
    rejected: Plan | None = None
    """The policy's own, which fails."""


@dataclass(frozen=True)
class Failure:
    rollout: Rollout
    step: int
    """At which it failed."""
    cameras: Cameras

    def steps_before(self, config: SearchConfig) -> list[int]:
        """Rising, and none from before the driver took over."""
        first = max(self.step - round(config.before_s / STEP_S), self.rollout.first_driven_step - 1)
        return list(range(first, self.step, round(config.every_s / STEP_S)))

    @cached_property
    def drive(self) -> Drive:
        rollout, recorded = self.rollout, self.rollout.scene.drive
        times_s, poses = self._times_s, rollout.poses[: self.step + 1]
        progress_m = accumulate(
            poses[1:],
            lambda before_m, pose: route_progress(recorded.route, pose, before_m),
            initial=recorded.progress_at(times_s[0]),
        )
        shown = {step: boxes for step, boxes in enumerate(rollout.boxes) if boxes is not None}
        return replace(
            recorded,
            times_s=times_s,
            poses=poses,
            speeds=np.array(rollout.speeds[: self.step + 1]),
            route_progress_m=np.array(list(progress_m)),
            traffic=Traffic(rollout.scene.times_s[list(shown)], list(shown.values())),
        )

    @cached_property
    def footage(self) -> Rig:
        """With a frame for each step."""
        return Rig({one: Camera(_Views(self.rollout, one, self._times_s)) for one in self.cameras})

    @property
    def _times_s(self) -> Array:
        return self.rollout.scene.times_s[: self.step + 1]


@dataclass(frozen=True)
class _Views:
    rollout: Rollout
    camera: CameraName
    times_s: Array

    @property
    def rendered(self) -> bool:
        return self.rollout.scene.rendered

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        rollout, view = self.rollout, self.rollout.scene.camera(self.camera)
        return (view(step, rollout.poses[step], rollout.boxes[step]) for step in indices)
