"""The tokens that the planner reads: bird's-eye features, registers, speed and target points."""

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Inputs
from roadworks.policies.device import full_precision
from roadworks.policies.dit import sinusoids, zero_linear
from roadworks.policies.sharing import uniform
from roadworks.policies.transfuser.config import EgoConfig, NavigationConfig, TransFuserConfig
from roadworks.scene.config import HISTORY_AGES_S

_TOP_SPEED = 45.0  # m/s


class SceneTokens(nn.Module):
    positions: Tensor

    def __init__(self, encoder_width: int, config: TransFuserConfig) -> None:
        super().__init__()
        width, bev_tokens = config.planner.width, config.encoder.bev_tokens
        self.bev, self.registers = nn.Linear(encoder_width, width), nn.Linear(encoder_width, width)
        self.ego = _EgoToken(config.ego, width)
        places = torch.cartesian_prod(*(torch.arange(float(count)) for count in bev_tokens))
        self.register_buffer(
            "positions", sinusoids(places, width // 2).flatten(1), persistent=False
        )

    def forward(self, encoded: Tensor, inputs: Inputs) -> Tensor:
        bev, registers = encoded.tensor_split([len(self.positions)], dim=1)
        # bfloat16 would round a highway speed by 0.1 m/s.
        with full_precision():
            ego = self.ego(inputs)
        return torch.cat([self.bev(bev) + self.positions, self.registers(registers), ego], dim=1)


class _EgoToken(nn.Module):
    """The speed, and any earlier poses."""

    rows: Tensor
    scales: Tensor

    def __init__(self, config: EgoConfig, width: int) -> None:
        super().__init__()
        self.speed_dropout, ages_s = config.speed_dropout, config.history_s
        self.speed = nn.Linear(1, width)
        self.embedding = nn.Parameter(0.02 * torch.randn(width))
        self.history = nn.Linear(3 * len(ages_s), width) if ages_s else None
        constants = {
            "rows": torch.tensor([HISTORY_AGES_S.index(age_s) for age_s in ages_s]),
            "scales": torch.outer(torch.tensor(ages_s), torch.tensor([_TOP_SPEED, 1.0, 1.0])),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, inputs: Inputs) -> Tensor:
        token: Tensor = self.speed(inputs.speed[:, None] / _TOP_SPEED)
        if self.speed_dropout == 1 or (self.training and self.speed_dropout):
            token = token * (uniform((len(token), 1), token.device) >= self.speed_dropout)
        if self.history is not None:
            token = token + self.history((inputs.history[:, self.rows] / self.scales).flatten(1))
        return (token + self.embedding)[:, None]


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
