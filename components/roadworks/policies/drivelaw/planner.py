"""The action transformer: flow matching on waypoints, where layer i reads video block i."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Batch, Inputs
from roadworks.policies.device import full_precision
from roadworks.policies.dit import KeysAndValues, Layer, ScalarEmbedding
from roadworks.policies.drivelaw.config import ActionConfig, VideoConfig
from roadworks.policies.drivelaw.prompt import ego_state
from roadworks.policies.ego import EGO_VALUES
from roadworks.policies.flow import VelocityField, euler, flow_times, logit_normal_times, noised
from roadworks.policies.outputs import Poses
from roadworks.policies.sharing import masked_mean


class ActionTransformer(nn.Module):
    def __init__(self, config: ActionConfig, video: VideoConfig, waypoints: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.poses = Poses("waypoints", waypoints, config.near_emphasis)
        self.query_embedding = nn.Parameter(torch.randn(waypoints, width) / 2)
        self.embed, self.read = nn.Linear(3, width), nn.Linear(width, 3)
        self.flow_time = ScalarEmbedding(width, start_at_zero=False)
        self.ego = nn.Sequential(nn.Linear(EGO_VALUES, width), nn.SiLU(), nn.Linear(width, width))
        self.adapters = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(video.width), nn.Linear(video.width, width))
            for _ in range(video.blocks)
        )
        self._layers = [Layer(width, config.heads, dropout=0.0) for _ in range(video.blocks)]
        self.layers = nn.ModuleList(self._layers)
        self.norm = nn.LayerNorm(width)

    def loss(self, features: Sequence[Tensor], batch: Batch) -> Tensor:
        config = self.config
        clean = self.poses.encode(batch)[:, None].expand(-1, config.noise_draws, -1, -1)
        time = logit_normal_times((*clean.shape[:2], 1, 1), clean.device, config.time_shift)
        noisy, wanted = noised(clean, time)
        velocity = self._field(features, batch.inputs)(noisy, time)
        if config.flow_loss == "velocity_mse":
            return masked_mean((velocity - wanted).square(), batch.waypoints[:, None].isfinite())
        return self.poses.loss(noisy + (1 - time) * velocity, batch)

    def sample(self, features: Sequence[Tensor], inputs: Inputs, noise: Tensor) -> Tensor:
        """Waypoints from `noise`, both (B, K, 3)."""
        config = self.config
        start, times = config.temperature * noise, flow_times(config.euler_steps, config.time_shift)
        return self.poses.decode(euler(self._field(features, inputs), start[:, None], times)[:, 0])

    def _field(self, features: Sequence[Tensor], inputs: Inputs) -> VelocityField:
        """Keys and values are made once, for every step and draw."""
        blocks = zip(self._layers, self.adapters, features, strict=True)
        sources = [
            layer.cross_attention.keys_and_values(adapt(its)) for layer, adapt, its in blocks
        ]
        with full_precision():
            ego = self.ego(ego_state(inputs))[:, None, None]
        return partial(self._velocity, sources, ego)

    def _velocity(
        self, sources: Sequence[KeysAndValues], ego: Tensor, values: Tensor, time: Tensor
    ) -> Tensor:
        """Of `values` (B, D, K, 3)."""
        condition = ego + self.flow_time(time[..., 0])
        tokens = self.embed(values) + self.query_embedding + condition
        for layer, source in zip(self._layers, sources, strict=True):
            tokens = layer(tokens, source, condition)
        with full_precision():
            velocity: Tensor = self.read(self.norm(tokens.float()))
        return velocity
