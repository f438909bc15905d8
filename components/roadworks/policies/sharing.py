"""Lets several processes learn from one batch, with the result that one process would reach.

A network takes its noise from `uniform` and `normal`, and its means from `masked_mean`. Each
process then sees its own rows of the same draws, and weighs its losses by the whole batch.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Share:
    """Rows `rank`, `rank + processes`, … of a batch."""

    rank: int
    processes: int
    batch_size: int
    generator: torch.Generator


_share: Share | None = None


@contextmanager
def sharing(share: Share) -> Iterator[None]:
    global _share
    _share = share
    try:
        yield
    finally:
        _share = None


def uniform(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """The first axis runs over samples."""
    return _draw(torch.rand, shape, device)


def normal(shape: tuple[int, ...], device: torch.device) -> Tensor:
    return _draw(torch.randn, shape, device)


def _drawn(draw: Callable[..., Tensor], shape: tuple[int, ...], device: torch.device) -> Tensor:
    if _share is None:
        return draw(shape, device=device)
    whole = draw((_share.batch_size, *shape[1:]), device=device, generator=_share.generator)
    return whole[_share.rank :: _share.processes]


# The compiler would not take our generator.
_draw: Callable[..., Tensor] = torch.compiler.disable(_drawn)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """0 if nothing counts. What is masked must still be finite, or its gradient is not."""
    count, processes = mask.expand_as(values).sum(), 1 if _share is None else _share.processes
    if processes > 1:
        distributed.all_reduce(count)
    return (values * mask).sum() * processes / count.clamp(min=1)
