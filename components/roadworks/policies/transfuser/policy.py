"""Latent TransFuser with a flow-matching planner, as in "Driving Made Simple" (KE:SAI, 2026)."""

import math
from collections.abc import Iterable
from itertools import cycle, islice

import torch
from torch import Tensor

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.transfuser.config import TransFuserConfig
from roadworks.policies.transfuser.context import NavigationTokens, SceneTokens
from roadworks.policies.transfuser.perception import Perception
from roadworks.policies.transfuser.planner import Planner

# It takes no command, so in its place the target points swing about the ego, by so many radians.
_SWINGS = (0.0, 0.02, -0.02, 0.0, 0.05, -0.05, 0.1, -0.1)


class TransFuser(Perception):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, TransFuserConfig)
        model, distances_m = spec.model, spec.observation.target_distances_m
        self.scene = SceneTokens(self.encoder.width, model)
        self.planner = Planner(model.planner, spec.labels)
        self.plans_on_device = model.planner.temperature == 0
        self.navigation = None
        if model.navigation is not None:
            self.navigation = NavigationTokens(model.navigation, distances_m, model.planner.width)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        self.planner.calibrate(batches)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Without perception's if both heads are frozen."""
        encoded = self.encoded(batch.inputs)
        losses = self.perception_losses(encoded, batch) if self.trains_heads else {}
        return losses | self.planner.losses(self._context(encoded, batch.inputs), batch)

    def predict(self, inputs: Inputs) -> Prediction:
        encoded = self.encoded(inputs)
        planned = self.planner.sample(self._context(encoded, inputs), inputs)
        return self.perceive(encoded)._replace(**planned)

    def plan(self, inputs: Inputs) -> Tensor:
        return self.planner.sample(self._context(self.encoded(inputs), inputs), inputs)["waypoints"]

    def alternatives(self, inputs: Inputs, count: int) -> Tensor:
        encoded, (x, y) = self.encoded(inputs), inputs.target_points.unbind(-1)
        contexts = []
        for swing in islice(cycle(_SWINGS), count):
            cos, sin = math.cos(swing), math.sin(swing)
            points = torch.stack([cos * x - sin * y, sin * x + cos * y], dim=-1)
            contexts.append(self._context(encoded, inputs._replace(target_points=points)))
        return self.planner.draw(torch.stack(contexts, dim=1), inputs)

    def _context(self, encoded: Tensor, inputs: Inputs) -> Tensor:
        """What the planner reads, (B, tokens, C)."""
        context: Tensor = self.scene(encoded, inputs)
        if self.navigation is None:
            return context
        return torch.cat([context, self.navigation(inputs.target_points)], dim=1)
