"""Flow matching (Lipman et al., 2023), for every policy: from noise at flow time 0 to data at 1."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor

from roadworks.policies.sharing import normal

Time = TypeVar("Time", float, Tensor)
VelocityField = Callable[[Tensor, Tensor], Tensor]
"""From values, and a flow time with as many axes, each of length 1, to the values' velocity."""


def noised(clean: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
    """A point on the straight way from fresh noise to `clean` (B, ...), and the velocity there."""
    noise = normal(clean.shape, clean.device)
    return torch.lerp(noise, clean.float(), time), clean - noise


def towards(clean: Tensor, values: Tensor, time: Tensor) -> Tensor:
    """The velocity of `values`, for a network that estimates their `clean` end."""
    return (clean - values) / (1 - time)


def shifted(time: Time, shift: float) -> Time:
    """A `shift` above 1 moves flow times towards the noise (Esser et al., 2024)."""
    return time / (time + shift * (1 - time))


def logit_normal_times(shape: tuple[int, ...], device: torch.device, shift: float) -> Tensor:
    """Flow times to train on, few of them near either end. The first axis runs over samples."""
    return shifted(normal(shape, device).sigmoid(), shift)


def flow_times(steps: int, shift: float = 1.0) -> list[float]:
    """The ends of `steps` steps, from 0 to 1."""
    return [shifted(step / steps, shift) for step in range(steps + 1)]


def euler(velocity: VelocityField, values: Tensor, times: Sequence[float]) -> Tensor:
    """Carries `values` from the first of `times` to the last."""
    for time, later in pairwise(times):
        now = values.new_full((1,) * values.ndim, time)
        values = values + (later - time) * velocity(values, now)
    return values
