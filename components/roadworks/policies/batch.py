"""What goes into a network and what comes out. Ego frame and SI units; NaN means unknown."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

Change = Callable[[Tensor], Tensor]


class Inputs(NamedTuple):
    """B observations."""

    image: Tensor  # (B, 3, views * H, W) uint8 RGB: camera by camera, each oldest first
    speed: Tensor  # (B,)
    target_points: Tensor  # (B, P, 2)
    history: Tensor  # (B, T, 3) the ego's poses at `HISTORY_AGES_S` before now
    encoded: Tensor | None = None  # (B, N, C) from `Network.encode`; the image may then be empty

    def map(self, change: Change) -> "Inputs":
        return Inputs(*map(change, self.tensors()))

    def to(self, device: torch.device) -> "Inputs":
        return self.map(lambda tensor: tensor.to(device, non_blocking=True))

    def tensors(self) -> list[Tensor]:
        return [tensor for tensor in self if tensor is not None]


class Batch(NamedTuple):
    inputs: Inputs
    waypoints: Tensor  # (B, K, 3) x, y, yaw at fixed times
    actions: Tensor  # (B, K, 2) acceleration and curvature on the way to each waypoint
    path: Tensor  # (B, Q, 3) x, y, heading at fixed distances along the route
    semantics: Tensor  # (B, rows, columns) uint8 PixelClass
    boxes: Tensor  # (B, N, 7) x, y, yaw, length, width, speed, BoxClass; padded with NaN
    has_map: Tensor  # (B,) bool
    has_boxes: Tensor  # (B,) bool
    future: Tensor | None = None  # (B, F, 3, H, W) uint8 RGB, for a stage with `future_frames`
    has_future: Tensor | None = None  # (B, F) bool
    rejected: Tensor | None = None  # (B, K, 3) a plan that did worse than `waypoints`
    tries: Tensor | None = None  # (B, G, A + 1) actions that were tried, and the reward of each

    def map(self, change: Change) -> "Batch":
        labels: list[Any] = [None if label is None else change(label) for label in self[1:]]
        return Batch(self.inputs.map(change), *labels)

    def to(self, device: torch.device) -> "Batch":
        return self.map(lambda tensor: tensor.to(device, non_blocking=True))

    def with_room_for(self, boxes: int) -> "Batch":
        padding = 0, 0, 0, boxes - self.boxes.shape[1]
        return self._replace(boxes=functional.pad(self.boxes, padding, value=torch.nan))

    def tensors(self) -> list[Tensor]:
        return [*self.inputs.tensors(), *(label for label in self[1:] if label is not None)]


class Prediction(NamedTuple):
    """Shaped as in `Batch`. A network leaves out what it does not predict."""

    waypoints: Tensor | None = None
    path: Tensor | None = None
    semantics: Tensor | None = None
    boxes: Tensor | None = None
