"""What goes into a network and what comes out. Ego frame and SI units; NaN means unknown."""

from typing import NamedTuple

import torch
from torch import Tensor


class Inputs(NamedTuple):
    """B observations."""

    image: Tensor  # (B, 3, frames * H, W) uint8 RGB
    speed: Tensor  # (B,)
    target_points: Tensor  # (B, P, 2)

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(*(tensor.to(device, non_blocking=True) for tensor in self))


class Batch(NamedTuple):
    inputs: Inputs
    waypoints: Tensor  # (B, K, 3) x, y, yaw at fixed times
    actions: Tensor  # (B, K, 2) acceleration and curvature on the way to each waypoint
    path: Tensor  # (B, Q, 3) x, y, heading at fixed distances along the route
    semantics: Tensor  # (B, rows, columns) uint8 PixelClass
    boxes: Tensor  # (B, N, 7) x, y, yaw, length, width, speed, BoxClass; padded with NaN
    has_map: Tensor  # (B,) bool
    has_boxes: Tensor  # (B,) bool

    def to(self, device: torch.device) -> "Batch":
        labels = (tensor.to(device, non_blocking=True) for tensor in self[1:])
        return Batch(self.inputs.to(device), *labels)


class Prediction(NamedTuple):
    """Shaped as in `Batch`. A network leaves out what it does not predict."""

    waypoints: Tensor | None = None
    path: Tensor | None = None
    semantics: Tensor | None = None
    boxes: Tensor | None = None
