"""What one rollout has been told, and the plan that it follows."""

import threading
import time
from collections import deque
from collections.abc import Sequence

import numpy as np
from grpc import StatusCode

from roadworks.driver.alpasim.batching import Batcher
from roadworks.driver.alpasim.camera import Camera
from roadworks.driver.alpasim.config import ServerConfig
from roadworks.driver.alpasim.motion import US_PER_S, EgoState, read_state, write_trajectory
from roadworks.driver.alpasim.protocol import Message, Refusal
from roadworks.driver.alpasim.route import read_route
from roadworks.driver.controls import ConstantVelocity
from roadworks.scene.config import CameraName
from roadworks.scene.drive import TIME_TOLERANCE_S, TRAIL_S
from roadworks.scene.driving import Frame, Plan, Situation
from roadworks.scene.geometry import Polyline, to_local

_STATES_KEPT = 256
_CURRENT_US = 600_000  # one step of the slower track, and some


class Rollout:
    """Its methods are called under `lock`, since AlpaSim sends a step's observations at once."""

    def __init__(self, offered_cameras: Sequence[str], batcher: Batcher, config: ServerConfig):
        self.lock, self.last_called_s = threading.Lock(), time.monotonic()
        self._batcher, self._replan_s = batcher, config.replan_s
        ages_s = batcher.driver.frame_ages_s
        self._cameras = [
            Camera(role, _choose(role, config.cameras[role], offered_cameras), ages_s)
            for role in (batcher.driver.cameras if ages_s else ())
        ]
        self._first_image_us: int | None = None  # of any camera
        self._states = deque[EgoState](maxlen=_STATES_KEPT)
        self._route: Message | None = None
        self._planned: tuple[Plan, EgoState] | None = None

    def add_image(self, image: Message) -> None:
        for camera in self._cameras:
            if image.logical_id == camera.name:
                camera.add(image.frame_end_us, image.image_bytes)
        if self._first_image_us is None:
            self._first_image_us = image.frame_end_us

    def add_states(self, poses: Sequence[Message], dynamics: Sequence[Message]) -> None:
        if dynamics and len(dynamics) != len(poses):
            raise Refusal(f"There are {len(dynamics)} dynamic states for {len(poses)} poses.")
        for stamped, dynamic in zip(poses, dynamics or [None] * len(poses), strict=True):
            before = self._states[-1] if self._states else None
            if before is None or stamped.timestamp_us > before.time_us:
                self._states.append(read_state(stamped, dynamic, before))

    def set_route(self, route: Message) -> None:
        self._route = route

    def drive(self, now_us: int) -> Message:
        """The trajectory from now on: a new plan if one is due, or else the rest of the last."""
        if not self._states or now_us - self._states[-1].time_us > _CURRENT_US:
            raise Refusal("drive needs a current ego pose.", StatusCode.FAILED_PRECONDITION)
        ego = self._states[-1]
        if now_us < ego.time_us:
            raise Refusal(f"time_now_us is {now_us}, before the newest pose at {ego.time_us}.")
        if self._awaits_first_frame(now_us):
            (plan,) = ConstantVelocity().plan([self._situation(ego, frames=[])])
            return write_trajectory(plan, ego, now_us)
        if self._planned is None or self._is_due(self._planned[1].time_us, now_us):
            self._planned = self._batcher.plan(self._situation(ego, self._frames(now_us))), ego
        return write_trajectory(*self._planned, now_us)

    def _is_due(self, planned_us: int, now_us: int) -> bool:
        return (now_us - planned_us) / US_PER_S > self._replan_s - TIME_TOLERANCE_S

    def _awaits_first_frame(self, now_us: int) -> bool:
        """AlpaSim first asks once its earliest camera has fired, while it still replays the log."""
        all_fired = all(camera.newest_us is not None for camera in self._cameras)
        if all_fired or self._first_image_us is None:
            return False
        return now_us - self._first_image_us < _CURRENT_US

    def _frames(self, now_us: int) -> list[Frame]:
        for camera in self._cameras:
            if (newest_us := camera.newest_us) is None or abs(now_us - newest_us) > _CURRENT_US:
                reason = f"drive needs a current frame of {camera.name}."
                raise Refusal(reason, StatusCode.FAILED_PRECONDITION)
        return [frame for camera in self._cameras for frame in camera.frames()]

    def _situation(self, ego: EgoState, frames: list[Frame]) -> Situation:
        route, progress_m = self._route_for(ego)
        recent = (one for one in self._states if ego.time_us - one.time_us <= TRAIL_S * US_PER_S)
        trail = np.array([[state.time_us / US_PER_S, *state.pose] for state in recent])
        now_s = ego.time_us / US_PER_S
        return Situation(now_s, ego.pose, ego.speed, route, progress_m, frames, trail=trail[:-1])

    def _route_for(self, ego: EgoState) -> tuple[Polyline, float]:
        if self._route is None:
            return read_route(np.empty((0, 2)), ego.pose)
        sent_us = self._route.timestamp_us
        then = min(self._states, key=lambda state: abs(state.time_us - sent_us))
        waypoints = np.array([[point.x, point.y] for point in self._route.waypoints])
        route, progress_m = read_route(waypoints.reshape(-1, 2), then.pose)
        return route, progress_m + float(to_local(ego.pose, then.pose)[0])


def _choose(role: CameraName, wanted: Sequence[str], offered: Sequence[str]) -> str:
    for name in wanted:
        if name in offered:
            return name
    has = ", ".join(offered) or "none"
    reason = f"The policy needs the {role} camera, {' or '.join(wanted)}. This rollout has: {has}."
    raise Refusal(reason[:1000], StatusCode.FAILED_PRECONDITION)
