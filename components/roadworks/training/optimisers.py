"""Optimisers, and the schedule of their learning rate."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from roadworks.training.config import StageConfig

_NARROWEST_MATRIX = 8  # anything thinner is an input or output layer, which Muon does not suit
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_MOMENTUM = 0.95


def build_optimisers(network: nn.Module, stage: StageConfig) -> list[torch.optim.Optimizer]:
    """Only matrices and kernels decay."""
    hidden, decaying, others = [], [], []
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        if parameter.ndim < 2 or not name.endswith("weight"):
            others.append(parameter)
        elif stage.optimiser == "muon" and min(parameter.flatten(1).shape) >= _NARROWEST_MATRIX:
            hidden.append(parameter)
        else:
            decaying.append(parameter)
    groups: list[dict[str, Any]] = [{"params": decaying}, {"params": others, "weight_decay": 0.0}]
    adamw = torch.optim.AdamW(groups, stage.lr, weight_decay=stage.weight_decay, fused=True)
    return [adamw, Muon(hidden, stage.lr, stage.weight_decay)] if hidden else [adamw]


def learning_rate(stage: StageConfig, step: int, steps: int) -> float:
    """Cycle after cycle: a linear rise, any hold, then half a cosine down to 0."""
    place = (step + 0.5) / steps * sum(stage.cycles)
    for length in stage.cycles:
        if place < length:
            break
        place -= length
    share, rise = place / length, stage.warm_up_share
    if share < rise:
        return stage.lr * share / rise
    fallen = max((share - rise) / (1 - rise) - stage.hold_share, 0) / (1 - stage.hold_share)
    return stage.lr * (1 + math.cos(math.pi * fallen)) / 2


class Muon(torch.optim.Optimizer):
    """Jordan et al. (2024), scaled to take AdamW's learning rates as in Liu et al. (2025).

    Unlike PyTorch's it takes convolution kernels, and treats matrices of one shape as a batch.
    """

    def __init__(self, matrices: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
            update = matrix.grad.lerp(momentum, _MOMENTUM).flatten(1)
            by_shape[update.shape].append((matrix, update))
        for shape, members in by_shape.items():
            matrices, updates = zip(*members, strict=True)
            size = group["lr"] * 0.2 * math.sqrt(max(shape))
            for matrix, update in zip(matrices, _orthogonal(torch.stack(updates)), strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update.reshape(matrix.shape), alpha=size)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Moves the singular values of each of (N, rows, columns) close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
