"""Batches for every seed, from one reading of each sample.

All seeds get the same samples in a window of steps, each in an order of its own. A sample keeps
its place within the batch, and so its process, whatever the seed.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from roadworks.cache.loader import read_ahead
from roadworks.policies.batch import Batch
from roadworks.policies.device import moved_aside
from roadworks.training.data import StageData
from roadworks.training.features import FeatureCache

WINDOW_STEPS = 16


def feed(
    data: StageData,
    seeds: Sequence[int],
    first_step: int,
    workers: int,
    device: torch.device,
    features: FeatureCache | None = None,
) -> Iterator[list[Batch]]:
    """For each step from `first_step` on, this process's rows of each seed's batch."""
    start = first_step - first_step % WINDOW_STEPS
    read, pinned = features.read if features else data.samples.read, device.type == "cuda"
    stream = read_ahead(read, data.order(start), workers, pinned, ahead=WINDOW_STEPS)
    for opening in range(start, data.steps, WINDOW_STEPS):
        batches = [moved_aside(batch, device) for batch in islice(stream, WINDOW_STEPS)]
        if features:
            batches = list(map(features.completed, batches, data.order(opening)))
        window = _joined(batches)
        rows = [data.mixed(seed, opening, len(batches)) for seed in seeds]
        orders = torch.from_numpy(np.stack(rows, axis=1)).to(device, non_blocking=True)
        for order in orders[max(first_step - opening, 0) :]:
            yield [_taken(window, own, place) for place, own in enumerate(order)]


def _joined(batches: Sequence[Batch]) -> Batch:
    most = max(batch.boxes.shape[1] for batch in batches)
    padded = [batch.with_room_for(most).tensors() for batch in batches]
    return Batch.of([torch.cat(pieces) for pieces in zip(*padded, strict=True)])


def _taken(window: Batch, rows: Tensor, seed_place: int) -> Batch:
    if (encoded := window.inputs.encoded) is not None:
        window = window._replace(inputs=window.inputs._replace(encoded=encoded[:, seed_place]))
    return window.map(lambda tensor: tensor[rows])
