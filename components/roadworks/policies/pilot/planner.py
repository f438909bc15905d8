"""A diffusion transformer that estimates the clean plan from a noisy one.

In flow space a plan is its difference from driving straight on at the present speed, standardised
pose by pose.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Batch
from roadworks.policies.device import full_precision
from roadworks.policies.dit import Layer, ScalarEmbedding
from roadworks.policies.flow import euler, flow_times, towards
from roadworks.policies.outputs import Poses
from roadworks.policies.pilot.conditions import Conditioner, Conditions, straight_on
from roadworks.policies.pilot.config import PilotPlannerConfig
from roadworks.scene.config import LabelConfig, ObservationConfig

Denoiser = Callable[[Tensor, Tensor], Tensor]
"""From noisy plans (B, D, K, 3) in flow space, and their flow time (B, D, 1, 1), to clean ones."""


class Planner(nn.Module):
    times_s: Tensor

    def __init__(
        self,
        config: PilotPlannerConfig,
        encoder_width: int,
        observation: ObservationConfig,
        labels: LabelConfig,
    ) -> None:
        super().__init__()
        self.config, width, values = config, config.width, 3 * config.poses_per_token
        self.poses = Poses("waypoints", labels.waypoints, config.near_emphasis)
        self.conditioner = Conditioner(config, encoder_width, observation.target_distances_m)
        tokens = labels.waypoints // config.poses_per_token
        self.query_embedding = nn.Parameter(0.5 * torch.randn(tokens, width))
        self.embed, self.read = nn.Linear(values, width), nn.Linear(width, values)
        self.flow_time = ScalarEmbedding(width)
        self._layers = [Layer(width, config.heads, dropout=0) for _ in range(config.layers)]
        self.layers = nn.ModuleList(self._layers)
        self.norm = nn.LayerNorm(width)
        times_s = torch.arange(1, labels.waypoints + 1) * labels.waypoint_step_s
        self.register_buffer("times_s", times_s, persistent=False)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        strayed = [one.waypoints - straight_on(one.inputs.speed, self.times_s) for one in batches]
        self.poses.calibrate(torch.cat(strayed))

    def error(
        self, given: Conditions, speed: Tensor, waypoints: Tensor, noise: Tensor, time: Tensor
    ) -> Tensor:
        """(B, D), a weighted mean over each plan's known poses. See `Pilot.flow_error`."""
        clean = self.poses.standardised(waypoints - straight_on(speed, self.times_s)[:, None])
        time = time[..., None, None]
        missed = self._denoiser(given)(torch.lerp(noise, clean, time), time) - clean
        errors = missed.abs() if self.config.flow_loss == "l1" else missed.square()
        weights = self.poses.weights * waypoints[..., 0].isfinite()
        return (errors.mean(dim=-1) * weights).sum(dim=-1) / weights.sum(dim=-1).clamp(min=1e-6)

    def sample(self, given: Conditions, speed: Tensor, noise: Tensor) -> Tensor:
        """Waypoints (B, D, K, 3), from `noise` of that shape."""
        denoised = self._denoiser(given)

        def velocity(values: Tensor, time: Tensor) -> Tensor:
            return towards(denoised(values, time), values, time)

        values = euler(velocity, noise, flow_times(self.config.euler_steps))
        return self.poses.decode(values) + straight_on(speed, self.times_s)[:, None]

    def _denoiser(self, given: Conditions) -> Denoiser:
        """The scene's keys and values serve all of its calls."""
        sources = [layer.cross_attention.keys_and_values(given.scene) for layer in self._layers]
        constant = self.query_embedding + given.route + given.state

        def denoised(noisy: Tensor, time: Tensor) -> Tensor:
            grouped = noisy.flatten(2).unflatten(2, (len(self.query_embedding), -1))
            # Where there is only noise, the tokens carry none of it.
            tokens = self.embed(grouped * time) + constant
            modulation = self.flow_time(time[..., 0]) + given.state
            for layer, source in zip(self._layers, sources, strict=True):
                tokens = layer(tokens, source, modulation)
            # A bfloat16 output would move a far waypoint in steps of 0.1 m.
            with full_precision():
                return torch.reshape(self.read(self.norm(tokens).float()), noisy.shape)

        return denoised
