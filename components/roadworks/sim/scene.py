"""What a rollout happens in. Subclasses change how traffic moves and what the camera shows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadworks.scene.config import CameraName
from roadworks.scene.drive import Boxes, Drive
from roadworks.scene.geometry import Array
from roadworks.scene.rendering import Renderer
from roadworks.sim.vehicle import STEP_S

TrafficModel = Callable[[int, Array, float], Boxes | None]
"""From a step, and the ego's pose (3,) and speed then, to the boxes. Steps come in order from 0."""
Camera = Callable[[int, Array, Boxes | None], Array]
"""From a step, and the ego's pose and the boxes then, to an image (H, W, 3) uint8 RGB."""


@dataclass(frozen=True)
class Scene:
    """A stretch of a drive, with its traffic replayed and its cameras drawn from the map."""

    drive: Drive
    start_s: float
    end_s: float

    @cached_property
    def times_s(self) -> Array:
        steps = int((self.end_s - self.start_s) / STEP_S + 1e-6)
        return self.start_s + np.arange(steps + 1) * STEP_S

    @cached_property
    def renderer(self) -> Renderer:
        assert self.drive.road is not None
        return Renderer(self.drive.road)

    @property
    def rendered(self) -> bool:
        """Whether the built-in renderer drew what its cameras show."""
        return True

    def traffic(self) -> TrafficModel:
        """A new one for each rollout, since it may have a memory. So is each camera."""
        return lambda step, pose, speed: self.drive.traffic.at(self.times_s[step])

    def camera(self, name: CameraName = "front") -> Camera:
        return lambda step, pose, boxes: self.renderer.render(pose, boxes, name)

    def out_of_range(self, step: int, pose: Array) -> str | None:
        """Why an ego at `pose` cannot be simulated, if it cannot."""
        return None
