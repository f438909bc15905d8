"""What planners are told of the ego besides its images: a command, and how it moves."""

from enum import IntEnum

import torch
from torch import Tensor

from roadworks.policies.batch import Inputs
from roadworks.scene.config import HISTORY_AGES_S

EGO_VALUES = 8
_WINDOW_S = 0.5
_USUAL_SPEED, _USUAL_ACCELERATION = 5.0, 2.0  # m/s, m/s²


class Command(IntEnum):
    LEFT = 0
    STRAIGHT = 1
    RIGHT = 2
    UNKNOWN = 3


def command_of(point: Tensor, side_m: float = 2.0) -> Tensor:
    """(B,) `Command`: whether a target point (B, 2) lies more than `side_m` to one side."""
    left_m = point[:, 1]
    turn = (left_m < -side_m).long() - (left_m > side_m).long()
    return (turn + int(Command.STRAIGHT)).masked_fill(left_m.isnan(), int(Command.UNKNOWN))


def ego_motion(inputs: Inputs) -> Tensor:
    """(B, 4): velocity (m/s) and acceleration (m/s²), each forward and left.

    The acceleration is the mean of the last second. The rear axle does not slip sideways.
    """
    recent, earlier = (
        inputs.history[:, HISTORY_AGES_S.index(age_s), :2] for age_s in (_WINDOW_S, 2 * _WINDOW_S)
    )
    velocity = torch.stack([inputs.speed, torch.zeros_like(inputs.speed)], dim=1)
    return torch.cat([velocity, (earlier - 2 * recent) / _WINDOW_S**2], dim=1)


def ego_values(inputs: Inputs, command: Tensor) -> Tensor:
    """(B, 8), of order 1: velocity, acceleration, and a flag for each `Command` (B,)."""
    velocity, acceleration = ego_motion(inputs).chunk(2, dim=1)
    flags = command[:, None] == torch.arange(len(Command), device=command.device)
    return torch.cat([velocity / _USUAL_SPEED, acceleration / _USUAL_ACCELERATION, flags], dim=1)
