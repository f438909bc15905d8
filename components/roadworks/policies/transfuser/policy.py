"""Latent TransFuser with a flow-matching planner, as in "Driving Made Simple" (KE:SAI, 2026)."""

from collections.abc import Iterable

import torch
from torch import Tensor

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.transfuser.config import TransFuserConfig
from roadworks.policies.transfuser.context import NavigationTokens, SceneTokens
from roadworks.policies.transfuser.perception import Perception
from roadworks.policies.transfuser.planner import Planner


class TransFuser(Perception):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, TransFuserConfig)
        model, distances_m = spec.model, spec.observation.target_distances_m
        self.scene = SceneTokens(self.encoder.width, model.encoder.bev_tokens, model.planner.width)
        self.planner = Planner(model.planner, spec.labels)
        self.navigation = None
        if model.navigation is not None:
            self.navigation = NavigationTokens(model.navigation, distances_m, model.planner.width)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        self.planner.calibrate(batches)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        bev, context = self._encode(batch.inputs)
        return self.perception_losses(bev, batch) | self.planner.losses(context, batch)

    def predict(self, inputs: Inputs) -> Prediction:
        bev, context = self._encode(inputs)
        return self.perceive(bev)._replace(**self.planner.sample(context))

    def plan(self, inputs: Inputs) -> Tensor:
        return self.planner.sample(self._encode(inputs)[1])["waypoints"]

    def _encode(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The bird's-eye features, and the planner's context (B, tokens, C)."""
        bev, registers = self.encoder(inputs.image)
        context = self.scene(bev, registers, inputs.speed)
        if self.navigation is not None:
            context = torch.cat([context, self.navigation(inputs.target_points)], dim=1)
        return bev, context
