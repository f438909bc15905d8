"""One ego in a simulator that asks for a plan more often than the policy makes one."""

import numpy as np

from roadworks.errors import RoadworksError
from roadworks.scene.drive import TIME_TOLERANCE_S, TRAIL_S
from roadworks.scene.driving import Driver, Frame, Plan, Situation
from roadworks.scene.geometry import Array, Polyline, to_local, to_world

REPLAN_S = 0.5
_DUE_S = REPLAN_S - TIME_TOLERANCE_S


class Episode:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._frames: list[Frame] = []
        self._trail = np.empty((0, 4))
        self._last: tuple[Situation, Plan] | None = None

    def see(self, frame: Frame) -> None:
        # The frame nearest to the oldest age may be a little older than that.
        oldest_s = frame.time_s - max(self._driver.frame_ages_s, default=0.0) - REPLAN_S
        kept = [
            seen
            for seen in self._frames
            if seen.camera != frame.camera or oldest_s <= seen.time_s < frame.time_s
        ]
        self._frames = [*kept, frame]

    def pass_through(self, time_s: float, pose: Array) -> None:
        ages_s = time_s - self._trail[:, 0]
        self._trail = np.vstack([self._trail[(ages_s > 0) & (ages_s <= TRAIL_S)], [time_s, *pose]])

    def poses(
        self, time_s: float, pose: Array, speed: float, route: Polyline, ahead_s: Array
    ) -> Array:
        """Poses (K, 3) at `ahead_s` (K,) after now, in the ego frame of now.

        `pose` (3,) and `route` share a frame, and the route starts level with the ego.
        """
        self.pass_through(time_s, pose)
        if self._last is None or not 0 <= time_s - self._last[0].time_s < _DUE_S:
            frames, trail = self._current_frames(time_s), self._trail[:-1]
            now = Situation(time_s, pose, speed, route, 0.0, frames, trail=trail)
            self._last = now, self._driver.plan([now])[0]
        then, plan = self._last
        poses = _continued(plan, time_s - then.time_s + ahead_s)
        # The simulator's yaw may have wrapped since then, and the plan's must not jump with it.
        return to_local(to_world(poses, then.pose), _unwrapped(pose, then.pose))

    def _current_frames(self, time_s: float) -> list[Frame]:
        newest_s = {frame.camera: frame.time_s for frame in self._frames}
        for camera in self._driver.cameras if self._driver.frame_ages_s else ():
            if not abs(newest_s.get(camera, np.inf) - time_s) < TIME_TOLERANCE_S:
                raise RoadworksError(
                    f"The simulator sent no {camera} camera frame for {time_s:g} s."
                )
        return self._frames


def _continued(plan: Plan, times_s: Array) -> Array:
    """Poses (K, 3). Past its end a plan keeps its last velocity: a halt would score as braking."""
    before_s, end_s = np.r_[0.0, plan.times_s][-2:]
    velocity = (plan.at(end_s) - plan.at(before_s)) / (end_s - before_s)
    return np.asarray(plan.at(times_s) + np.outer(np.maximum(times_s - end_s, 0.0), velocity))


def _unwrapped(pose: Array, before: Array) -> Array:
    return np.array([*pose[:2], np.unwrap([before[2], pose[2]])[1]])
