"""Ego motion as the video transformer's prompt. Two tokens take the place of a sentence."""

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Inputs
from roadworks.policies.device import full_precision
from roadworks.policies.ego import EGO_VALUES, command_of, ego_values
from roadworks.scene.config import LabelConfig

_USUAL_RATES = (5.0, 1.0, 0.1)  # forward and left in m/s, and yaw in rad/s


def ego_state(inputs: Inputs) -> Tensor:
    """(B, 8), with the first target point's command."""
    return ego_values(inputs, command_of(inputs.target_points[:, 0]))


class Prompt(nn.Module):
    scales: Tensor

    def __init__(self, width: int, labels: LabelConfig) -> None:
        super().__init__()
        self.now, self.ahead = nn.Linear(EGO_VALUES, width), nn.Linear(4 * labels.waypoints, width)
        times_s = torch.arange(1, labels.waypoints + 1) * labels.waypoint_step_s
        scales = torch.outer(times_s, torch.tensor(_USUAL_RATES))
        self.register_buffer("scales", scales, persistent=False)

    def forward(self, inputs: Inputs, waypoints: Tensor | None) -> Tensor:
        """(B, 2, C). `waypoints` (B, K, 3) say how the ego will move, where they are not NaN."""
        if waypoints is None:
            waypoints = self.scales.new_full((len(inputs.speed), *self.scales.shape), torch.nan)
        ahead = torch.cat(
            [(waypoints / self.scales).nan_to_num(), waypoints[..., :1].isfinite()], -1
        )
        with full_precision():
            return torch.stack([self.now(ego_state(inputs)), self.ahead(ahead.flatten(1))], dim=1)
