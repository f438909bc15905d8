"""The things a planner predicts, each with its way in and out of flow space and its loss.

In flow space every value is of order 1. Losses are taken after decoding, in metres and radians.
"""

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Batch
from roadworks.policies.sharing import masked_mean

_SMALLEST_STD = 0.01
_ACTION_SCALES = (0.68, 0.675)  # m/s², along and across
_ACTION_BOUNDS = ((-9.0, 6.0), (-7.0, 7.0))  # m/s²
_SLOWEST_SQUARED_SPEED = 25.0


def pose_loss(poses: Tensor, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """`poses` (B, D, N, 3) against `labels` (B, N, 3). Wrapped yaw could settle whole turns off."""
    errors = (poses - labels.nan_to_num()[:, None]).abs()
    known = labels[:, None, :, 0].isfinite()
    return masked_mean(weights * (errors[..., :2].mean(dim=-1) + errors[..., 2]), known)


def near_weights(count: int, emphasis: float) -> Tensor:
    """The n-th pose counts as n to minus `emphasis`, and the mean is 1."""
    weights = torch.arange(1.0, count + 1) ** -emphasis
    return weights / weights.mean()


class Poses(nn.Module):
    """Waypoints or path points, each standardised on its own."""

    channels = 3
    mean: Tensor
    std: Tensor
    weights: Tensor

    def __init__(self, label: str, count: int, near_emphasis: float = 0.0) -> None:
        super().__init__()
        self.label, self.count = label, count
        self.register_buffer("mean", torch.zeros(count, 3))
        self.register_buffer("std", torch.ones(count, 3))
        self.register_buffer("weights", near_weights(count, near_emphasis), persistent=False)

    def calibrate(self, labels: Tensor) -> None:
        mean = labels.nanmean(dim=0)
        self.mean.copy_(mean.nan_to_num())
        variance = (labels - mean).square().nanmean(dim=0).nan_to_num(1.0)
        self.std.copy_(variance.sqrt().clamp(min=_SMALLEST_STD))

    def encode(self, batch: Batch) -> Tensor:
        return self.standardised(getattr(batch, self.label))

    def standardised(self, poses: Tensor) -> Tensor:
        return ((poses - self.mean) / self.std).nan_to_num()

    def decode(self, values: Tensor) -> Tensor:
        return values * self.std + self.mean

    def loss(self, values: Tensor, batch: Batch) -> Tensor:
        return pose_loss(self.decode(values), getattr(batch, self.label), self.weights)


class Actions(nn.Module):
    """Acceleration along and across the path, judged by where they take the vehicle."""

    channels = 2

    def __init__(self, count: int, step_s: float) -> None:
        super().__init__()
        self.count, self.step_s = count, step_s

    def encode(self, batch: Batch) -> Tensor:
        acceleration, curvature = batch.actions.nan_to_num().unbind(-1)
        speeds = self._mean_speeds(batch.inputs.speed[:, None], acceleration)
        lateral = curvature * speeds.square().clamp(min=_SLOWEST_SQUARED_SPEED)
        return torch.stack([acceleration / _ACTION_SCALES[0], lateral / _ACTION_SCALES[1]], dim=-1)

    def rollout(self, values: Tensor, speed: Tensor) -> tuple[Tensor, Tensor]:
        """Poses (B, D, K, 3) of a unicycle that starts at `speed` (B,), and its accelerations."""
        acceleration, lateral = (
            _softly_bounded(values[..., axis] * scale, *_ACTION_BOUNDS[axis])
            for axis, scale in enumerate(_ACTION_SCALES)
        )
        speeds = self._mean_speeds(speed[:, None, None], acceleration)
        steps_m = speeds * self.step_s
        turns = steps_m * lateral / speeds.square().clamp(min=_SLOWEST_SQUARED_SPEED)
        headings = turns.cumsum(dim=-1) - turns / 2
        motion = torch.stack([steps_m * headings.cos(), steps_m * headings.sin(), turns], dim=-1)
        return motion.cumsum(dim=-2), acceleration

    def loss(self, values: Tensor, batch: Batch) -> Tensor:
        poses, acceleration = self.rollout(values, batch.inputs.speed)
        logged = batch.actions[:, None, :, 0]
        speed_errors = (acceleration - logged.nan_to_num()).cumsum(dim=-1).abs() * self.step_s
        return pose_loss(poses, batch.waypoints) + masked_mean(speed_errors, logged.isfinite())

    def _mean_speeds(self, speed: Tensor, acceleration: Tensor) -> Tensor:
        return speed + (acceleration.cumsum(dim=-1) - acceleration / 2) * self.step_s


def _softly_bounded(values: Tensor, low: float, high: float) -> Tensor:
    """The identity up to half of each bound, which it then nears without reaching."""
    knee = torch.where(values < 0, -low / 2, high / 2)
    excess = (values.abs() - knee).clamp(min=0)
    return values - values.sign() * excess**2 / (knee + excess)
