"""Plans by flow matching: from noise at flow time 0 to waypoints, actions and a path at 1."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Batch
from roadworks.policies.dit import KeysAndValues, Layer, ScalarEmbedding
from roadworks.policies.outputs import Actions, Poses
from roadworks.policies.sharing import normal, uniform
from roadworks.policies.transfuser.config import PlannerConfig
from roadworks.scene.config import LabelConfig

Values = dict[str, Tensor]
"""For each output, (B, D, N, channels) in flow space."""

# Each output reads itself and those before it.
_READING_ORDER = ("path", "waypoints", "actions")


class _Queries(nn.Module):
    """One output's tokens."""

    places: Tensor

    def __init__(self, output: Poses | Actions, width: int) -> None:
        super().__init__()
        self.output = output
        self.query_embedding = nn.Parameter(0.02 * torch.randn(output.count, width))
        self.embed, self.read = nn.Linear(output.channels, width), nn.Linear(width, output.channels)
        # On a log scale from the first to the last, which spreads out the near ones.
        places = torch.arange(1, output.count + 1).log() / math.log(max(output.count, 2))
        self.register_buffer("places", places, persistent=False)


class Planner(nn.Module):
    mask: Tensor

    def __init__(self, config: PlannerConfig, labels: LabelConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        outputs: dict[str, Poses | Actions] = {
            "path": Poses("path", labels.path_points, config.near_emphasis),
            "waypoints": Poses("waypoints", labels.waypoints, config.near_emphasis),
            "actions": Actions(labels.waypoints, labels.waypoint_step_s),
        }
        self._queries: dict[str, _Queries] = {
            name: _Queries(outputs[name], width)
            for name in _READING_ORDER
            if name in config.outputs
        }
        self.queries = nn.ModuleDict(self._queries)
        self.time = ScalarEmbedding(width)
        self.distance = ScalarEmbedding(width) if "path" in config.outputs else None
        self.query_flow_time = ScalarEmbedding(width)
        self.layer_flow_time = ScalarEmbedding(width, start_at_zero=False)
        self._layers = [Layer(width, config.heads, config.dropout) for _ in range(config.layers)]
        self.layers = nn.ModuleList(self._layers)
        self.norm = nn.LayerNorm(width)

        self._counts = [queries.output.count for queries in self._queries.values()]
        ranks = torch.arange(len(self._counts)).repeat_interleave(torch.tensor(self._counts))
        self.register_buffer("mask", ranks[:, None] >= ranks, persistent=False)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        poses = self._poses()
        labels = [[getattr(batch, name) for name in poses] for batch in batches]
        for output, pieces in zip(poses.values(), zip(*labels, strict=True), strict=True):
            output.calibrate(torch.cat(pieces))

    def losses(self, context: Tensor, batch: Batch) -> dict[str, Tensor]:
        time = uniform((len(context), self.config.noise_draws, 1, 1), context.device)
        time, noisy = time**self.config.flow_time_power, {}
        for name, queries in self._queries.items():
            clean = queries.output.encode(batch)[:, None].expand(-1, time.shape[1], -1, -1)
            noisy[name] = torch.lerp(normal(clean.shape, clean.device), clean, time)
        velocity = self._velocity(noisy, time, self._read(context), self._constant_queries())
        return {
            name: queries.output.loss(noisy[name] + (1 - time) * velocity[name], batch)
            for name, queries in self._queries.items()
        }

    def sample(self, context: Tensor) -> dict[str, Tensor]:
        """The waypoints and the path, each (B, N, 3). Starts from zeros, so it is deterministic."""
        sources, constant, steps = (
            self._read(context),
            self._constant_queries(),
            self.config.euler_steps,
        )
        device = context.device
        values = {
            name: torch.zeros(len(context), 1, q.output.count, q.output.channels, device=device)
            for name, q in self._queries.items()
        }
        for step in range(steps):
            time = torch.full((1, 1, 1, 1), step / steps, device=device)
            velocity = self._velocity(values, time, sources, constant)
            values = {name: value + velocity[name] / steps for name, value in values.items()}
        return {name: output.decode(values[name][:, 0]) for name, output in self._poses().items()}

    def _poses(self) -> dict[str, Poses]:
        outputs = {name: queries.output for name, queries in self._queries.items()}
        return {name: output for name, output in outputs.items() if isinstance(output, Poses)}

    def _read(self, context: Tensor) -> list[KeysAndValues]:
        return [layer.cross_attention.keys_and_values(context) for layer in self._layers]

    def _constant_queries(self) -> Tensor:
        """(N, C): the part of the queries that no noise draw or Euler step changes."""
        pieces = []
        for name, queries in self._queries.items():
            place = self.distance if name == "path" and self.distance else self.time
            pieces.append(queries.query_embedding + place(queries.places))
        return torch.cat(pieces)

    def _velocity(
        self, values: Values, time: Tensor, sources: list[KeysAndValues], constant: Tensor
    ) -> Values:
        embedded = [queries.embed(values[name]) for name, queries in self._queries.items()]
        tokens = torch.cat(embedded, dim=2) + constant + self.query_flow_time(time[..., 0])
        flow_time = self.layer_flow_time(time[..., 0])
        for layer, source in zip(self._layers, sources, strict=True):
            tokens = layer(tokens, source, flow_time, self.mask)
        groups = self.norm(tokens).float().split(self._counts, dim=2)
        # A bfloat16 output would move a far waypoint in steps of 0.2 m.
        with torch.autocast(time.device.type, enabled=False):
            return {
                name: queries.read(group)
                for (name, queries), group in zip(self._queries.items(), groups, strict=True)
            }
