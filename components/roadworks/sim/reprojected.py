"""A scene that is seen through its recorded video, warped to where the ego is."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from roadworks.logs.rig import Rig
from roadworks.scene.config import CameraName
from roadworks.scene.geometry import Array, to_local, wrap_angle
from roadworks.scene.reprojection import Reprojector
from roadworks.sim.config import WarpRange
from roadworks.sim.scene import Camera, Scene, TrafficModel

OutOfRange = Literal["too_far_ahead", "too_far_behind", "too_far_aside", "turned_too_far"]

_TIME_COST = 0.1  # of the range per second, so that the video plays on while the ego stands
_FRAMES_HELD = 32


@dataclass(frozen=True)
class FilmedScene(Scene):
    footage: Rig
    """With a calibration for each camera."""
    valid: WarpRange

    @property
    def rendered(self) -> bool:
        return self.footage.rendered

    def traffic(self) -> TrafficModel:
        """That of the frame shown: the ego can hit only what it can see."""
        return lambda step, pose, speed: self.drive.traffic.at(
            self.footage.times_s[self._source(step, pose)[0]]
        )

    def camera(self, name: CameraName = "front") -> Camera:
        calibration = self.footage.calibrations[name]
        assert calibration is not None
        reel, reprojector = _Reel(self.footage, name), Reprojector(calibration)

        def view(step: int, pose: Array, boxes: object) -> Array:
            frame, offset = self._source(step, pose)
            return reprojector.warp(reel.frame(frame), offset)

        return view

    def out_of_range(self, step: int, pose: Array) -> OutOfRange | None:
        shares = self._shares(self._source(step, pose)[1])
        return get_args(OutOfRange)[shares.argmax()] if shares.max() > 1 else None

    @property
    def fully_filmed(self) -> bool:
        """Whether the recording itself stays in range of its frames."""
        return all(
            len(self._candidates(step)) and not self.out_of_range(step, pose)
            for step, pose in enumerate(self.drive.poses_at(self.times_s))
        )

    @cached_property
    def _frame_poses(self) -> Array:
        return self.drive.poses_at(self.footage.times_s)

    def _candidates(self, step: int) -> Array:
        times_s = self.footage.times_s
        timely = np.abs(times_s - self.times_s[step]) <= self.valid.time_shift_s
        return np.flatnonzero(timely & self.drive.covers(times_s))

    def _source(self, step: int, pose: Array) -> tuple[int, Array]:
        """The nearest frame, and the ego's pose (3,) as seen from where that was taken."""
        frames = self._candidates(step)
        offsets = to_local(pose, self._frame_poses[frames])
        shifts_s = np.abs(self.footage.times_s[frames] - self.times_s[step])
        best = np.argmin(np.linalg.norm(self._shares(offsets), axis=-1) + _TIME_COST * shifts_s)
        return int(frames[best]), offsets[best]

    def _shares(self, offsets: Array) -> Array:
        """How much of each limit the poses (..., 3) use up: (..., 4), as in `OutOfRange`."""
        (ahead_m, left_m, turn), valid = offsets.T, self.valid
        used = [ahead_m, -ahead_m, np.abs(left_m), np.degrees(np.abs(wrap_angle(turn)))]
        limits = [valid.ahead_m, valid.behind_m, valid.aside_m, valid.turn_deg]
        return np.asarray(np.maximum(np.stack(used, axis=-1), 0) / limits)


class _Reel:
    """Decodes forwards and holds the latest frames, since a whole video may take gigabytes."""

    def __init__(self, footage: Rig, camera: CameraName) -> None:
        self._footage, self._camera, self._next = footage, camera, 0
        self._held = deque[Array](maxlen=_FRAMES_HELD)
        self._decoder: Iterator[Array] | None = None

    def frame(self, index: int) -> Array:
        if self._decoder is None or index < self._next - len(self._held):
            rest = range(index, len(self._footage.times_s))
            self._decoder, self._next = self._footage.frames(rest, self._camera), index
            self._held.clear()
        while self._next <= index:
            self._held.append(next(self._decoder))
            self._next += 1
        return self._held[index - self._next]
