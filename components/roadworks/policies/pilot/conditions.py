"""What Pilot's planner is told besides the flow time: the scene, the ego, a route and a command."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Inputs
from roadworks.policies.device import full_precision
from roadworks.policies.dit import sinusoids
from roadworks.policies.ego import Command, command_of
from roadworks.policies.pilot.config import PilotPlannerConfig
from roadworks.policies.sharing import uniform
from roadworks.scene.config import HISTORY_AGES_S

_USUAL_SPEED = 10.0  # m/s
_ROUTE_SPREAD = 0.2  # how far a route strays from straight ahead, as a share of the distance
_HISTORY_SPREAD = (1.0, 0.5, 0.1)  # in x, y and yaw, for each second of a pose's age


class Conditions(NamedTuple):
    """D is 1 where all of a sample's plans are told the same."""

    scene: Tensor  # (B, N, C), which the plan's tokens attend to
    state: Tensor  # (B, D, 1, C): the ego and the command, for AdaLN
    route: Tensor  # (B, D, 1, C), added to the plan's tokens


def straight_on(speed: Tensor, times_s: Tensor) -> Tensor:
    """The poses (B, T, 3) of an ego that holds its speed (B,) and its heading."""
    return functional.pad((speed[:, None] * times_s)[..., None], (0, 2))


class Conditioner(nn.Module):
    ages_s: Tensor
    history_scales: Tensor
    straight_route: Tensor

    def __init__(
        self, config: PilotPlannerConfig, encoder_width: int, distances_m: tuple[float, ...]
    ) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.scene = _mlp(encoder_width, width)
        self.ego = _mlp(2 + 3 * len(HISTORY_AGES_S), width)
        self.route = _mlp(3 * len(distances_m), width)
        self.command_embedding = nn.Parameter(0.02 * torch.randn(len(Command), width))
        ages_s = torch.tensor(HISTORY_AGES_S)
        constants = {
            "ages_s": ages_s,
            "history_scales": torch.outer(ages_s, torch.tensor(_HISTORY_SPREAD)),
            "straight_route": torch.tensor([(distance_m, 0.0) for distance_m in distances_m]),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def command(self, inputs: Inputs) -> Tensor:
        """(B,) `Command`, from the route."""
        return command_of(inputs.target_points[:, self.config.command_point - 1])

    def forward(
        self, encoded: Tensor, inputs: Inputs, commands: Tensor | None, dropout: bool
    ) -> Conditions:
        """Under one of `commands` (B, D) that is not the route's own, the route is hidden."""
        config, own = self.config, self.command(inputs)[:, None]
        commands = own if commands is None else commands
        with_route = commands == own
        with_history = torch.full_like(own, config.history_dropout < 1, dtype=torch.bool)
        if dropout:
            with_route &= uniform(own.shape, own.device) >= config.route_dropout
            with_history &= uniform(own.shape, own.device) >= config.history_dropout
        # bfloat16 would round a highway speed by 0.1 m/s.
        with full_precision():
            ego = self.ego(self._ego_values(inputs, with_history))
            route = self.route(self._route_values(inputs.target_points, with_route))
        state = ego[:, None] + functional.embedding(commands, self.command_embedding)
        places = sinusoids(torch.arange(encoded.shape[1], device=own.device), config.width)
        return Conditions(self.scene(encoded) + places, state[:, :, None], route[:, :, None])

    def _ego_values(self, inputs: Inputs, with_history: Tensor) -> Tensor:
        """The speed, and how the earlier poses differ from having held it."""
        strayed = (inputs.history - straight_on(inputs.speed, -self.ages_s)) / self.history_scales
        speed = inputs.speed[:, None] / _USUAL_SPEED - 1
        return torch.cat([speed, with_history, strayed.flatten(1) * with_history], dim=1)

    def _route_values(self, points: Tensor, shown: Tensor) -> Tensor:
        """(B, D, 3 P): each point's place relative to a straight road, and whether it is known."""
        strayed = (points - self.straight_route) / (_ROUTE_SPREAD * self.straight_route[:, :1])
        values = torch.cat([strayed.nan_to_num(), points[..., :1].isfinite()], dim=-1)
        return values.flatten(1)[:, None] * shown[..., None]


def _mlp(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
