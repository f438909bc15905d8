"""The same maths as `TransFuser`, written the obvious way. It loads the same weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Inputs
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import Network, build_network
from roadworks.policies.transfuser.centernet import BoxHead
from roadworks.policies.transfuser.encoder import Encoder
from roadworks.policies.transfuser.planner import Planner, Values


def plain_network(spec: NetworkSpec) -> Network:
    network = build_network(spec)
    for module in network.modules():
        module.__class__ = _PLAIN.get(type(module), type(module))
    return network


class _PlainEncoder(Encoder):
    """Runs the constant grid for each sample."""

    def constant_input(self, samples: int) -> Tensor:
        return self.grid.repeat(samples, 1, 1, 1)


class _PlainBoxHead(BoxHead):
    """Regresses a box in every cell."""

    def regress(self, features: Tensor, cells: Tensor) -> dict[str, Tensor]:
        padded = functional.pad(features, (1, 1, 1, 1))
        samples = torch.arange(len(cells), device=cells.device)[:, None]
        return {
            name: branch(padded).float()[samples, :, cells[..., 1], cells[..., 0]]
            for name, branch in self.branches.items()
        }


class _PlainPlanner(Planner):
    """Reads the context anew for each noise draw and Euler step, and plans every output."""

    def sample(self, context: Tensor, inputs: Inputs) -> dict[str, Tensor]:
        values, steps = self._zeros(context, self._queries), self.config.euler_steps
        for step in range(steps):
            time = context.new_full((len(context), 1, 1, 1), step / steps, dtype=torch.float32)
            velocity = self._velocity(values, time, self._read(context), self._constant_queries())
            values = {name: value + velocity[name] / steps for name, value in values.items()}
        return {name: output.decode(values[name][:, 0]) for name, output in self._poses().items()}

    def _velocity_of_draws(self, values: Values, time: Tensor, context: Tensor) -> Values:
        def as_samples(draws: Tensor) -> Tensor:
            return draws.flatten(0, 1)[:, None]

        sources = self._read(context.repeat_interleave(time.shape[1], dim=0))
        values = {name: as_samples(draws) for name, draws in values.items()}
        velocity = self._velocity(values, as_samples(time), sources, self._constant_queries())
        return {name: one[:, 0].unflatten(0, time.shape[:2]) for name, one in velocity.items()}


_PLAIN: dict[type[nn.Module], type[nn.Module]] = {
    Encoder: _PlainEncoder,
    BoxHead: _PlainBoxHead,
    Planner: _PlainPlanner,
}
