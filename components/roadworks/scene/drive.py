"""One recorded drive, in memory and in its log's world frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from roadworks.scene.geometry import Array, Polyline, interpolate, nearest, shifted
from roadworks.scene.road import RoadMap

TIME_TOLERANCE_S = 1e-3
_KEYFRAME_REACH_S = 0.25
_FRAME_REACH_S = 0.05
TRAIL_S = 2.0
"""How long the ego remembers where it has been."""


@dataclass(frozen=True)
class Vehicle:
    length_m: float
    width_m: float
    height_m: float
    wheelbase_m: float
    axle_to_centre_m: float

    @property
    def size(self) -> Array:
        return np.array([self.length_m, self.width_m, self.height_m])

    def centres(self, rear_axle_poses: Array) -> Array:
        return shifted(rear_axle_poses, self.axle_to_centre_m)


@dataclass(frozen=True)
class Boxes:
    """The N other road users at one time."""

    poses: Array  # (N, 3), of the centres
    sizes: Array  # (N, 3): length, width, height in m
    speeds: Array  # (N,) in m/s, NaN where unknown
    classes: Array  # (N,) BoxClass
    tracks: Array  # (N,) integers that stay with a road user

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: Array | slice) -> "Boxes":
        return Boxes(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> "Boxes":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Traffic:
    """The boxes of every labelled frame."""

    times_s: Array
    frames: Sequence[Boxes]

    def at(self, time_s: float) -> Boxes | None:
        """The nearest frame, carried to `time_s`. None means unlabelled, which is not empty."""
        if not self.frames:
            return None
        frame = int(nearest(self.times_s, time_s))
        boxes, late_s = self.frames[frame], time_s - self.times_s[frame]
        if abs(late_s) < TIME_TOLERANCE_S:
            return boxes
        reach_s = _KEYFRAME_REACH_S if np.isfinite(boxes.speeds).all() else _FRAME_REACH_S
        if abs(late_s) > reach_s + TIME_TOLERANCE_S:
            return None
        return replace(boxes, poses=shifted(boxes.poses, np.nan_to_num(boxes.speeds) * late_s))


@dataclass(frozen=True)
class Drive:
    name: str
    vehicle: Vehicle
    times_s: Array  # (T,), from 0
    poses: Array  # (T, 3) of the rear axle, with unwrapped yaw
    speeds: Array  # (T,) in m/s
    route: Polyline
    route_progress_m: Array  # (T,)
    traffic: Traffic
    road: RoadMap | None
    tags: tuple[str, ...] = ()
    map_frame: str | None = None
    """`dataset/location`, if other logs have the same world frame."""

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1])

    def covers(self, times_s: ArrayLike) -> Array:
        times_s = np.asarray(times_s)
        return (times_s > -TIME_TOLERANCE_S) & (times_s < self.duration_s + TIME_TOLERANCE_S)

    def poses_at(self, times_s: ArrayLike) -> Array:
        """Poses (..., 3). The ego waits at either end of the recording: see `covers`."""
        return interpolate(times_s, self.times_s, self.poses)

    def trail_before(self, time_s: float) -> Array:
        """As in `Situation`."""
        recent = slice(*np.searchsorted(self.times_s, [time_s - TRAIL_S, time_s]))
        return np.column_stack([self.times_s[recent], self.poses[recent]])

    def speed_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self.times_s, self.speeds))

    def progress_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self.times_s, self.route_progress_m))


class Footage(Protocol):
    """One camera's frames of one drive."""

    @property
    def times_s(self) -> Array: ...

    @property
    def rendered(self) -> bool:
        """Whether the built-in renderer drew them."""

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        """The frames at rising `indices`, each (H, W, 3) uint8 RGB."""
