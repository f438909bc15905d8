"""The tokens that the planner reads: bird's-eye features, registers, speed and target points."""

import torch
from torch import Tensor, nn

from roadworks.policies.dit import sinusoids, zero_linear
from roadworks.policies.sharing import uniform
from roadworks.policies.transfuser.config import NavigationConfig

_TOP_SPEED = 45.0  # m/s


class SceneTokens(nn.Module):
    positions: Tensor

    def __init__(self, encoder_width: int, bev_tokens: tuple[int, int], width: int) -> None:
        super().__init__()
        self.bev, self.registers = nn.Linear(encoder_width, width), nn.Linear(encoder_width, width)
        self.speed = nn.Linear(1, width)
        self.speed_embedding = nn.Parameter(0.02 * torch.randn(width))
        places = torch.cartesian_prod(*(torch.arange(float(count)) for count in bev_tokens))
        self.register_buffer(
            "positions", sinusoids(places, width // 2).flatten(1), persistent=False
        )

    def forward(self, bev: Tensor, registers: Tensor, speed: Tensor) -> Tensor:
        bev_tokens = self.bev(bev.flatten(2).mT) + self.positions
        # bfloat16 would round a highway speed by 0.1 m/s.
        with torch.autocast(speed.device.type, enabled=False):
            speed_token = self.speed(speed[:, None, None] / _TOP_SPEED) + self.speed_embedding
        return torch.cat([bev_tokens, self.registers(registers), speed_token], dim=1)


class NavigationTokens(nn.Module):
    """Training hides target points often, or the policy would steer by them and not look."""

    centres: Tensor

    def __init__(
        self, config: NavigationConfig, distances_m: tuple[float, ...], width: int
    ) -> None:
        super().__init__()
        self.scale_m = config.scale_m
        self.drop_chance = config.share_without ** (1 / len(distances_m))
        self.point = zero_linear(2, width)
        self.absent_embedding = nn.Parameter(torch.zeros(width))
        self.slot_embedding = nn.Parameter(0.02 * torch.randn(len(distances_m), width))
        straight_ahead = torch.tensor([(distance_m, 0.0) for distance_m in distances_m])
        self.register_buffer("centres", straight_ahead * config.centred, persistent=False)

    def forward(self, target_points: Tensor) -> Tensor:
        shown = target_points[..., :1].isfinite()
        if self.training:
            shown &= uniform(shown.shape, shown.device) >= self.drop_chance
        points = self.point((target_points - self.centres).nan_to_num() / self.scale_m)
        return torch.where(shown, points, self.absent_embedding) + self.slot_embedding
