"""A diffusion transformer with a query for each second, which flows from noise to codes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Inputs
from roadworks.policies.device import full_precision
from roadworks.policies.dit import KeysAndValues, Layer, ScalarEmbedding
from roadworks.policies.ego import EGO_VALUES, Command, command_of, ego_values
from roadworks.policies.flow import euler, flow_times, noised, shifted, towards
from roadworks.policies.sharing import uniform
from roadworks.policies.vital.config import PlannerConfig

_GIST_CHANNELS = 16

Reading = tuple[Tensor, list[KeysAndValues]]
"""Of an observation: one vector (B, 1, 1, C), and what each layer attends to."""


class Planner(nn.Module):
    """Estimates the clean codes, so the noise need not pass through its width."""

    start: Tensor

    def __init__(self, config: PlannerConfig, image: tuple[int, int], codes: torch.Size) -> None:
        """`image` is the shape (N, C) of an image's tokens, and `codes` (S, C) that of a plan's."""
        super().__init__()
        self.config, width, (seconds, code_size) = config, config.width, codes
        self.image = nn.Sequential(nn.LayerNorm(image[1]), nn.Linear(image[1], width))
        self.place_embedding = nn.Parameter(0.2 * torch.randn(image[0], width))
        # A few queries are slow to learn where to look, so all also get the image as one vector.
        self.gist = nn.Sequential(
            nn.Linear(width, _GIST_CHANNELS),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(image[0] * _GIST_CHANNELS, width),
        )
        self.ego = nn.Sequential(nn.Linear(EGO_VALUES, width), nn.SiLU(), nn.Linear(width, width))
        self.flow_time = ScalarEmbedding(width)
        self.second_embedding = nn.Parameter(0.2 * torch.randn(seconds, width))
        self.embed, self.read = nn.Linear(code_size, width), nn.Linear(width, code_size)
        self._layers = [Layer(width, config.heads, 0.0) for _ in range(config.layers)]
        self.layers, self.norm = nn.ModuleList(self._layers), nn.LayerNorm(width)

        noise = torch.randn(codes, generator=torch.Generator().manual_seed(0))
        self.register_buffer("start", noise)

    def ego_values(self, inputs: Inputs) -> Tensor:
        """(B, 8): velocity, acceleration and the command."""
        command = command_of(inputs.target_points[:, 0], self.config.command_side_m)
        if self.training:
            hidden = uniform(command.shape, command.device) < self.config.share_without_command
            command = command.masked_fill(hidden, int(Command.UNKNOWN))
        return ego_values(inputs, command)

    def denoised(self, image: Tensor, ego: Tensor, codes: Tensor) -> Tensor:
        """Estimates (B, D, S, C) of `codes` (B, S, C), each from other noise and another time."""
        draws = self.config.noise_draws
        time = shifted(uniform((len(codes), draws, 1, 1), codes.device), self.config.shift)
        noisy, _ = noised(codes[:, None].expand(-1, draws, -1, -1), time)
        return self._clean(self._hidden(noisy, time, self._reading(image, ego)))

    def sample(self, image: Tensor, ego: Tensor) -> tuple[Tensor, Tensor]:
        """Codes (B, S, C), and the hidden state (B, S, width) of the last step."""
        reading, states = self._reading(image, ego), []

        def velocity(values: Tensor, time: Tensor) -> Tensor:
            states.append(self._hidden(values, time, reading))
            return towards(self._clean(states[-1]), values, time)

        start = self.start.expand(len(image), 1, -1, -1)
        codes = euler(velocity, start, flow_times(self.config.euler_steps, self.config.shift))
        return codes[:, 0], states[-1][:, 0]

    def _reading(self, image: Tensor, ego: Tensor) -> Reading:
        context = self.image(image) + self.place_embedding
        with full_precision():  # bfloat16 would round a highway speed by 0.1 m/s
            motion = self.ego(ego)
        sources = [layer.cross_attention.keys_and_values(context) for layer in self._layers]
        return (motion + self.gist(context))[:, None, None], sources

    def _hidden(self, values: Tensor, time: Tensor, reading: Reading) -> Tensor:
        situation, sources = reading
        condition = situation + self.flow_time(time[..., 0])
        # Scaled by the share of it that is signal, pure noise tells the network nothing.
        tokens = self.embed(values * time) + self.second_embedding + condition
        for layer, source in zip(self._layers, sources, strict=True):
            tokens = layer(tokens, source, condition)
        hidden: Tensor = self.norm(tokens).float()
        return hidden

    def _clean(self, hidden: Tensor) -> Tensor:
        with full_precision():
            return functional.linear(hidden, self.read.weight, self.read.bias)
