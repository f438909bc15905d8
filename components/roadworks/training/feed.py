"""Batches for every seed, from one reading of each sample.

All seeds get the same batches within a window of steps, each in an order of its own.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch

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
        window = [moved_aside(batch, device) for batch in islice(stream, WINDOW_STEPS)]
        if features:
            window = list(map(features.completed, window, data.order(opening)))
        orders = [np.random.default_rng([seed, opening]).permutation(len(window)) for seed in seeds]
        for taken in np.transpose(orders)[max(first_step - opening, 0) :]:
            yield [_with_own_tokens(window[at], place) for place, at in enumerate(taken)]


def _with_own_tokens(batch: Batch, place: int) -> Batch:
    if (encoded := batch.inputs.encoded) is None:
        return batch
    return batch._replace(inputs=batch.inputs._replace(encoded=encoded[:, place].contiguous()))
