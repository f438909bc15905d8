"""A network made ready to plan. On a GPU a plan is thousands of small kernels, in a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from roadworks.policies.batch import Inputs
from roadworks.policies.device import mixed_precision, placed
from roadworks.policies.network import Network

_LARGEST_BATCH = 8
_TOLERANCE_M = 0.05

Planning = Callable[[Inputs], Tensor]


def planning(network: Network, device: torch.device) -> Planning:
    """From inputs anywhere to waypoints (B, K, 3) on the CPU."""
    placed(network, device).eval()

    def eager(inputs: Inputs) -> Tensor:
        with mixed_precision(device):
            return network.plan(inputs)

    plan = _Replayed(eager) if device.type == "cuda" and network.plans_on_device else eager
    return torch.inference_mode()(lambda inputs: plan(inputs.to(device)).cpu())


class _Replayed:
    """A graph for each small batch size. One that disagrees with `plan` is given up loudly."""

    def __init__(self, plan: Planning) -> None:
        self._plan = plan
        self._by_size: dict[int, Planning] = {}

    def __call__(self, inputs: Inputs) -> Tensor:
        if (size := len(inputs.speed)) > _LARGEST_BATCH:
            return self._plan(inputs)
        if size not in self._by_size:
            self._by_size[size] = self._checked(inputs)
        return self._by_size[size](inputs)

    def _checked(self, inputs: Inputs) -> Planning:
        expected = self._plan(inputs)
        try:
            replay = _captured(self._plan, inputs)
            torch.testing.assert_close(replay(inputs), expected, atol=_TOLERANCE_M, rtol=0.01)
        except (RuntimeError, AssertionError) as error:
            print(f"WARNING: the driver plans without a CUDA graph. {error}")
            return self._plan
        return replay


def _captured(plan: Planning, example: Inputs) -> Planning:
    fixed, graph = example.map(torch.clone), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        waypoints = plan(fixed)

    def replay(inputs: Inputs) -> Tensor:
        for into, tensor in zip(fixed.tensors(), inputs.tensors(), strict=True):
            into.copy_(tensor)
        graph.replay()
        return waypoints

    return replay
