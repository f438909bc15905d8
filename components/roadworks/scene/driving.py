"""What a benchmark and a driver say to each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from roadworks.errors import RoadworksError
from roadworks.scene.config import CameraName, Cameras
from roadworks.scene.drive import Drive
from roadworks.scene.geometry import Array, Polyline, interpolate


@dataclass(frozen=True)
class Frame:
    time_s: float
    image: Array  # (H, W, 3) uint8 RGB, at the camera's own size
    camera: CameraName = "front"


@dataclass(frozen=True)
class Situation:
    """All that is known to the ego at one time."""

    time_s: float
    pose: Array  # (3,) in the route's frame
    speed: float  # m/s
    route: Polyline
    route_progress_m: float
    frames: Sequence[Frame]  # each camera's oldest first, and its last is the current one
    recording: Drive | None = None  # for the expert control only: it holds the future
    trail: Array = field(default_factory=lambda: np.empty((0, 4)))
    """(N, 4): the time and pose of the ego's earlier states, oldest first."""


@dataclass(frozen=True)
class Plan:
    times_s: Array  # (K,) after now
    poses: Array  # (K, 3) in the ego frame of now, with unwrapped yaw
    before_veto: "Plan | None" = None
    """What the veto was given, if it examined this plan, whether or not it slowed it."""

    def __post_init__(self) -> None:
        steps_s = np.diff(self.times_s, prepend=0.0)
        if not (len(steps_s) and (steps_s > 0).all() and self.poses.shape == (len(steps_s), 3)):
            raise RoadworksError("A plan needs rising times after now, and x, y and yaw for each.")
        if not np.isfinite(self.poses).all():
            raise RoadworksError("The driver returned a plan that is not finite.")

    def at(self, times_s: ArrayLike) -> Array:
        """Poses (..., 3), from the ego's own at time 0. The plan waits at its end."""
        return interpolate(times_s, np.r_[0.0, self.times_s], np.r_[np.zeros((1, 3)), self.poses])


class Driver(Protocol):
    @property
    def frame_ages_s(self) -> Sequence[float]:
        """How old the frames are that it looks at. Empty if it needs no camera."""

    @property
    def cameras(self) -> Cameras:
        """It wants a frame of each age from each of these."""

    def plan(self, situations: Sequence[Situation]) -> list[Plan]: ...
