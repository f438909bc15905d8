"""Nudges a finished plan along six smooth curves, within bounds, towards a better score."""

import math

import torch
from torch import Tensor, nn

from roadworks.policies.device import full_precision
from roadworks.policies.dit import zero_linear
from roadworks.policies.sharing import masked_mean
from roadworks.policies.vital.basis import Basis
from roadworks.policies.vital.config import ActorConfig
from roadworks.scene.config import LabelConfig

ACTIONS = 6
_CLIP = 10.0
_SMALLEST_STD = 1e-3
_M_PER_RAD = 5.0
_USUAL_SPEED = 10.0  # m/s, which turns a sideways curve's slope into a heading


def _curves(labels: LabelConfig) -> Tensor:
    """(6, K, 3): one, two and three half waves of 1 m, forward and then to the left."""
    times_s = torch.arange(1, labels.waypoints + 1) * labels.waypoint_step_s
    rates = math.pi * torch.arange(1, ACTIONS // 2 + 1)[:, None] / times_s[-1]
    offsets_m, speeds = (1 - (rates * times_s).cos()) / 2, rates * (rates * times_s).sin() / 2
    none = torch.zeros_like(offsets_m)
    forward = torch.stack([offsets_m, none, none], dim=-1)
    return torch.cat([forward, torch.stack([none, offsets_m, speeds / _USUAL_SPEED], dim=-1)])


class Actor(nn.Module):
    """An action (..., 6) is in standard deviations of the exploration."""

    mean: Tensor
    std: Tensor
    curves: Tensor

    def __init__(self, config: ActorConfig, labels: LabelConfig, features: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.mlp = nn.Sequential(
            nn.Linear(features, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            zero_linear(width, ACTIONS),
        )
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("std", torch.ones(features))
        self.register_buffer("curves", config.exploration_m * _curves(labels), persistent=False)

    def fit(self, features: Tensor) -> None:
        self.mean.copy_(features.mean(dim=0))
        self.std.copy_(features.std(dim=0, correction=0).clamp(min=_SMALLEST_STD))

    def forward(self, features: Tensor) -> Tensor:
        """The mean of its Gaussian policy, which is the action that is driven."""
        with full_precision():
            action: Tensor = self.mlp(((features - self.mean) / self.std).clamp(-_CLIP, _CLIP))
        return action

    def change(self, action: Tensor, basis: Basis) -> Tensor:
        """What to add to a plan, (..., K, 3), scaled down as a whole until it is within bounds."""
        config, codes = self.config, self._codes(action, basis)
        poses = basis.change_of_poses(codes)
        excess = [
            poses[..., :2].norm(dim=-1).amax(dim=-1) / config.max_shift_m,
            poses[..., 2].abs().amax(dim=-1) / config.max_turn_rad,
            codes.square().mean(dim=(-2, -1)).sqrt() / config.max_code_rms,
        ]
        return poses / torch.stack(excess).amax(dim=0).clamp(min=1)[..., None, None]

    def losses(self, action: Tensor, tries: Tensor, basis: Basis) -> dict[str, Tensor]:
        """`tries` are as in `Batch`, and were drawn around the action 0."""
        tried, rewards = tries[..., :ACTIONS], tries[..., ACTIONS]
        is_hard = rewards[:, 0].isfinite()
        # How much likelier each try is around `action`. At 0, the gradient of the weighted reward
        # is the policy gradient with the group's mean as its baseline.
        weights = (tried * action[:, None]).sum(dim=-1).softmax(dim=1)
        poses = basis.change_of_poses(self._codes(action, basis))
        squared_m = poses[..., :2].square().sum(dim=-1) + (_M_PER_RAD * poses[..., 2]).square()
        return {
            "reward": masked_mean(1 - (weights * rewards.nan_to_num()).sum(dim=1), is_hard),
            "anchor": masked_mean(squared_m, ~is_hard[:, None]),
            "prior": masked_mean(squared_m, is_hard[:, None]),
        }

    def _codes(self, action: Tensor, basis: Basis) -> Tensor:
        return (action[..., None, None] * basis.change_of_codes(self.curves)).sum(dim=-3)
