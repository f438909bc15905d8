"""A backbone with its perception heads, and a planner that reads the backbone's tokens."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.ego import Command
from roadworks.policies.noise import own_noise
from roadworks.policies.pilot.config import PilotConfig, VlmConfig
from roadworks.policies.pilot.planner import Planner
from roadworks.policies.pilot.vlm import VlmEncoder
from roadworks.policies.sharing import masked_mean, normal, uniform
from roadworks.policies.transfuser.encoder import Encoder
from roadworks.policies.transfuser.heads import ImageEncoder, Perceiver

_TURNS = int(Command.UNKNOWN)  # how many commands there are before it
_COMMAND_SHIFTS = (0, 0, 1, 2)  # of every four alternatives, two are under the other commands


class Pilot(Perceiver):
    built_from_weights = True

    def __init__(self, spec: NetworkSpec, weights: Path | None = None) -> None:
        assert isinstance(spec.model, PilotConfig)
        config, seen = spec.model.backbone.encoder, spec.observation
        encoder: ImageEncoder = (
            VlmEncoder(config, seen, weights)
            if isinstance(config, VlmConfig)
            else Encoder(config, seen)
        )
        super().__init__(spec, encoder, spec.model.backbone.heads)
        self.planner = Planner(spec.model.planner, encoder.width, seen, spec.labels)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        self.planner.calibrate(batches)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Without perception's if both heads are frozen."""
        encoded = self.encoded(batch.inputs)
        losses = self.perception_losses(encoded, batch) if self.trains_heads else {}
        inputs, waypoints = batch.inputs._replace(encoded=encoded), batch.waypoints[:, None]
        errors = self.flow_error(inputs, waypoints, *self.flow_draws(batch), dropout=self.training)
        return losses | {"waypoints": masked_mean(errors, waypoints[..., 0, 0].isfinite())}

    def flow_draws(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Noise (B, D, K, 3) and flow times (B, D), as training draws them."""
        config, device = self.planner.config, batch.waypoints.device
        draws = len(batch.waypoints), config.noise_draws
        noise = normal((*draws, *batch.waypoints.shape[1:]), device)
        return noise, uniform(draws, device) ** config.flow_time_power

    def flow_error(
        self, inputs: Inputs, waypoints: Tensor, noise: Tensor, time: Tensor, dropout: bool = False
    ) -> Tensor:
        """(B, D): by how much it misses `waypoints` (B, 1 or D, K, 3), once they are noised.

        Nothing is random in it, unless `dropout` hides some samples' route and history.
        """
        given = self.planner.conditioner(self.encoded(inputs), inputs, None, dropout)
        return self.planner.error(given, inputs.speed, waypoints, noise, time)

    def predict(self, inputs: Inputs) -> Prediction:
        encoded = self.encoded(inputs)
        waypoints = self.plan(inputs._replace(encoded=encoded))
        return self.perceive(encoded)._replace(waypoints=waypoints)

    def plan(self, inputs: Inputs) -> Tensor:
        noise = self.planner.config.temperature * self._noise(inputs, 1)
        return self._sample(inputs, None, noise)[:, 0]

    def alternatives(self, inputs: Inputs, count: int) -> Tensor:
        own = self.planner.conditioner.command(inputs)[:, None]
        shifts = own.new_tensor(_COMMAND_SHIFTS).repeat(count)[:count]
        # Without a route there is no command of its own, so all three take turns.
        shifts = torch.where(own == Command.UNKNOWN, torch.arange(count).to(own), shifts)
        noise = self._noise(inputs, 1 + count)[:, 1:]
        return self._sample(inputs, (own + shifts) % _TURNS, noise)

    def _sample(self, inputs: Inputs, commands: Tensor | None, noise: Tensor) -> Tensor:
        given = self.planner.conditioner(self.encoded(inputs), inputs, commands, False)
        return self.planner.sample(given, inputs.speed, noise)

    def _noise(self, inputs: Inputs, count: int) -> Tensor:
        """(B, count, K, 3). Each draw is the same, however many follow it."""
        shapes = {str(draw): (self.spec.labels.waypoints, 3) for draw in range(count)}
        return torch.stack(list(own_noise(inputs, shapes).values()), dim=1)
