"""Some of a log's cameras, on the front one's clock."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from roadworks.logs.catalog import UnusableLog
from roadworks.scene.calibration import Calibration
from roadworks.scene.config import CameraName, Cameras
from roadworks.scene.drive import Footage
from roadworks.scene.geometry import Array, nearest
from roadworks.scene.rendering import RenderedFootage

_IN_STEP_S = 0.06  # cameras of 10 Hz may fire in any order


@dataclass(frozen=True)
class Camera:
    footage: Footage
    calibration: Calibration | None = None
    """Only warping its frames needs it."""


class Rig:
    """The front camera's `Footage`, at the times for which every other camera has a frame too."""

    def __init__(self, cameras: Mapping[CameraName, Camera]) -> None:
        self._footage = {name: camera.footage for name, camera in cameras.items()}
        self.calibrations = {name: camera.calibration for name, camera in cameras.items()}
        self.cameras: Cameras = tuple(cameras)
        self.rendered = any(footage.rendered for footage in self._footage.values())
        front_s = self._footage["front"].times_s
        rows, shared = {"front": np.arange(len(front_s))}, np.ones(len(front_s), bool)
        for name in self.cameras[1:]:
            rows[name] = _partners(front_s, self._footage[name].times_s)
            shared &= rows[name] >= 0
            if not shared.any():
                raise UnusableLog(f"a {name} camera that is out of step with the front one")
        self.times_s: Array = front_s[shared]
        self._rows = {name: own[shared] for name, own in rows.items()}

    def frames(self, indices: Sequence[int], camera: CameraName = "front") -> Iterator[Array]:
        with blaming(camera):
            yield from self._footage[camera].frames(self._rows[camera][list(indices)].tolist())

    def check(self, indices: Iterable[int]) -> None:
        """Raises `UnusableLog`, so that damage shows now and not halfway through a driver's run."""
        wanted = sorted(set(indices))
        for name, footage in self._footage.items():
            if not isinstance(footage, RenderedFootage):
                deque(self.frames(wanted, name), maxlen=0)


@contextmanager
def blaming(camera: CameraName) -> Iterator[None]:
    """Names the camera in a log's rejection, unless it is the one that every policy needs."""
    try:
        yield
    except UnusableLog as fault:
        if camera == "front":
            raise
        raise UnusableLog(f"{fault.reason} of the {camera} camera", fault.detail) from fault


def _partners(front_s: Array, own_s: Array) -> Array:
    """For each front frame, the index of the one taken with it, or -1. None is used twice."""
    if len(front_s) == 0 or len(own_s) == 0:
        return np.full(len(front_s), -1)
    rows = nearest(own_s, front_s)
    rows[np.abs(own_s[rows] - front_s) > _IN_STEP_S] = -1
    return np.where(np.diff(rows, prepend=-1) > 0, rows, -1)
