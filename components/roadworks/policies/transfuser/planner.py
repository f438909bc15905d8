"""Plans by flow matching: from noise at flow time 0 to waypoints, actions and a path at 1.

Regression is the same network with no noise, which gets there in one step.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Batch, Inputs
from roadworks.policies.device import full_precision
from roadworks.policies.dit import KeysAndValues, Layer, ScalarEmbedding
from roadworks.policies.flow import euler, flow_times, noised
from roadworks.policies.noise import own_noise
from roadworks.policies.outputs import Actions, Poses
from roadworks.policies.sharing import masked_mean, uniform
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

        counts = torch.tensor([queries.output.count for queries in self._queries.values()])
        ranks = torch.arange(len(counts)).repeat_interleave(counts)
        self.register_buffer("mask", ranks[:, None] >= ranks, persistent=False)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        poses = self._poses()
        labels = [[getattr(batch, name) for name in poses] for batch in batches]
        for output, pieces in zip(poses.values(), zip(*labels, strict=True), strict=True):
            output.calibrate(torch.cat(pieces))

    def losses(self, context: Tensor, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        if config.method == "regression":
            start, time = (
                self._zeros(context, self._queries),
                self.norm.weight.new_zeros(1, 1, 1, 1),
            )
            values = self._velocity_of_draws(start, time, context)
            return {name: q.output.loss(values[name], batch) for name, q in self._queries.items()}
        time = uniform((len(context), config.noise_draws, 1, 1), context.device)
        time, noisy, wanted = time**config.flow_time_power, {}, {}
        for name, queries in self._queries.items():
            clean = queries.output.encode(batch)[:, None].expand(-1, config.noise_draws, -1, -1)
            noisy[name], wanted[name] = noised(clean, time)
        velocity = self._velocity_of_draws(noisy, time, context)
        if config.flow_loss == "velocity_mse":
            known = {name: getattr(batch, name)[:, None].isfinite() for name in wanted}
            return {n: masked_mean((velocity[n] - wanted[n]).square(), known[n]) for n in wanted}
        return {
            name: queries.output.loss(noisy[name] + (1 - time) * velocity[name], batch)
            for name, queries in self._queries.items()
        }

    def sample(self, context: Tensor, inputs: Inputs) -> dict[str, Tensor]:
        """The waypoints and the path, each (B, N, 3). The same inputs give the same plan."""
        config, poses = self.config, self._poses()
        start = self._zeros(context, poses)  # they do not read the actions, so those stay out
        if config.temperature:
            shapes = {name: (config.samples, *zeros.shape[2:]) for name, zeros in start.items()}
            noise = own_noise(inputs, shapes)
            start = {name: config.temperature * draws for name, draws in noise.items()}
        values = self._flow(context, start, config.euler_steps if config.method == "flow" else 1)
        return {name: output.decode(values[name].mean(dim=1)) for name, output in poses.items()}

    def draw(self, contexts: Tensor, inputs: Inputs) -> Tensor:
        """Waypoints (B, D, K, 3) from full noise, one plan for each of `contexts` (B, D, N, C)."""
        poses, draws = self._poses(), contexts.shape[1]
        noise = own_noise(inputs, {name: (draws, 1, one.count, 3) for name, one in poses.items()})
        start = {name: values.flatten(0, 1) for name, values in noise.items()}
        values = self._flow(contexts.flatten(0, 1), start, self.config.euler_steps)
        return poses["waypoints"].decode(values["waypoints"]).reshape(len(contexts), draws, -1, 3)

    def _zeros(self, context: Tensor, names: Iterable[str]) -> Values:
        outputs = {name: self._queries[name].output for name in names}
        return {
            name: self.norm.weight.new_zeros(len(context), 1, output.count, output.channels)
            for name, output in outputs.items()
        }

    def _flow(self, context: Tensor, start: Values, steps: int) -> Values:
        """Of poses, which all have three channels."""
        sources, constant = self._read(context), self._constant_queries()
        counts = [values.shape[2] for values in start.values()]

        def apart(poses: Tensor) -> Values:
            return dict(zip(start, poses.split(counts, dim=2), strict=True))

        def joined(values: Values) -> Tensor:
            return torch.cat(list(values.values()), dim=2)

        def velocity(poses: Tensor, time: Tensor) -> Tensor:
            return joined(self._velocity(apart(poses), time, sources, constant))

        return apart(euler(velocity, joined(start), flow_times(steps)))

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

    def _velocity_of_draws(self, values: Values, time: Tensor, context: Tensor) -> Values:
        return self._velocity(values, time, self._read(context), self._constant_queries())

    def _velocity(
        self, values: Values, time: Tensor, sources: list[KeysAndValues], constant: Tensor
    ) -> Values:
        """`values` may leave out the last outputs."""
        embedded = [self._queries[name].embed(value) for name, value in values.items()]
        counts = [one.shape[2] for one in embedded]
        used = slice(sum(counts))
        tokens = torch.cat(embedded, dim=2) + constant[used] + self.query_flow_time(time[..., 0])
        flow_time = self.layer_flow_time(time[..., 0])
        for layer, source in zip(self._layers, sources, strict=True):
            tokens = layer(tokens, source, flow_time, self.mask[used, used])
        groups = self.norm(tokens).float().split(counts, dim=2)
        # A bfloat16 output would move a far waypoint in steps of 0.2 m.
        with full_precision():
            return {
                name: self._queries[name].read(group)
                for name, group in zip(values, groups, strict=True)
            }
