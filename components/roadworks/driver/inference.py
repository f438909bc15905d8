"""A network made ready to plan. On a GPU a plan is thousands of small kernels, in a CUDA graph."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from roadworks.policies.batch import Inputs
from roadworks.policies.device import mixed_precision, placed
from roadworks.policies.network import Network
from roadworks.scene.geometry import Array

_LARGEST_BATCH = 8
_TOLERANCE_M = 0.05

Planning = Callable[[Inputs], Tensor]
_Pass = Callable[[Inputs], tuple[Tensor, ...]]


def planning(network: Network, device: torch.device) -> Planning:
    """From inputs anywhere to waypoints (B, K, 3) on the CPU."""
    run = _made_fast(lambda inputs: (network.plan(inputs),), network, device)
    return torch.inference_mode()(lambda inputs: run(inputs.to(device))[0].cpu())


def implements(network: Network, method: str) -> bool:
    return getattr(type(network), method) is not getattr(Network, method)


class SecondThoughts:
    """Plans, and then answers questions about some rows without encoding their images again."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self._network, self._device = network, device
        self._run = _made_fast(self._plan_and_encode, network, device)

    @torch.inference_mode()
    def plan(self, inputs: Inputs) -> tuple[Array, Inputs]:
        """Waypoints (B, K, 3), and the inputs to ask with. Those hold until the next plan."""
        inputs = inputs.to(self._device)
        waypoints, *encoded = self._run(inputs)
        return _array(waypoints), inputs._replace(encoded=encoded[0]) if encoded else inputs

    def detect(self, inputs: Inputs, rows: list[int]) -> dict[int, Array]:
        return self._ask(self._network.detect, inputs, rows)

    def alternatives(self, inputs: Inputs, rows: list[int], count: int) -> dict[int, Array]:
        return self._ask(partial(self._network.alternatives, count=count), inputs, rows)

    def _plan_and_encode(self, inputs: Inputs) -> tuple[Tensor, ...]:
        if not implements(self._network, "encode"):
            return (self._network.plan(inputs),)
        encoded = self._network.encoded(inputs)
        return self._network.plan(inputs._replace(encoded=encoded)), encoded

    @torch.inference_mode()
    def _ask(self, question: Planning, inputs: Inputs, rows: list[int]) -> dict[int, Array]:
        if not rows:
            return {}
        with mixed_precision(self._device):
            answers = question(inputs.map(lambda tensor: tensor[rows]))
        return dict(zip(rows, _array(answers), strict=True))


def _array(tensor: Tensor) -> Array:
    return tensor.cpu().double().numpy()


def _made_fast(run: _Pass, network: Network, device: torch.device) -> _Pass:
    placed(network, device).eval()

    def eager(inputs: Inputs) -> tuple[Tensor, ...]:
        with mixed_precision(device):
            return run(inputs)

    return _Replayed(eager) if device.type == "cuda" and network.plans_on_device else eager


class _Replayed:
    """A graph for each small batch size. One whose waypoints disagree is given up loudly."""

    def __init__(self, run: _Pass) -> None:
        self._run = run
        self._by_size: dict[int, _Pass] = {}

    def __call__(self, inputs: Inputs) -> tuple[Tensor, ...]:
        if (size := len(inputs.speed)) > _LARGEST_BATCH:
            return self._run(inputs)
        if size not in self._by_size:
            self._by_size[size] = self._checked(inputs)
        return self._by_size[size](inputs)

    def _checked(self, inputs: Inputs) -> _Pass:
        expected = self._run(inputs)[0]
        try:
            replay = _captured(self._run, inputs)
            torch.testing.assert_close(replay(inputs)[0], expected, atol=_TOLERANCE_M, rtol=0.01)
        except (RuntimeError, AssertionError) as error:
            print(f"WARNING: the driver plans without a CUDA graph. {error}")
            return self._run
        return replay


def _captured(run: _Pass, example: Inputs) -> _Pass:
    fixed, graph = example.map(torch.clone), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = run(fixed)

    def replay(inputs: Inputs) -> tuple[Tensor, ...]:
        for into, tensor in zip(fixed.tensors(), inputs.tensors(), strict=True):
            into.copy_(tensor)
        graph.replay()
        return outputs

    return replay
