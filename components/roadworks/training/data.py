"""Which samples a stage sees, and in which order."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from roadworks.cache.loader import Samples, shuffled
from roadworks.errors import UsageError
from roadworks.policies.batch import Batch
from roadworks.training import processes
from roadworks.training.config import StageConfig

_CALIBRATION_SAMPLES = 2048
_READ_AT_ONCE = 64


class StageData:
    def __init__(self, samples: Samples, stage: StageConfig) -> None:
        self.samples, self._stage = samples, stage
        table = samples.table
        has_route = table["route_left_m"] >= stage.min_route_m
        kept = np.flatnonzero(~table["validation"] & has_route)
        if len(kept) == 0:
            raise UsageError(
                f"No training sample has min_route_m={stage.min_route_m} of route left."
            )
        self.kept, self.short_of_route = len(kept), int((~table["validation"] & ~has_route).sum())
        self._rows = kept.repeat(np.where(table["braking"][kept], stage.braking_repeats, 1))

        rng = np.random.default_rng(0)
        held_out = np.flatnonzero(table["validation"])
        self._validation = rng.permutation(held_out)[: stage.validation_samples]
        self._calibration = rng.permutation(kept)[:_CALIBRATION_SAMPLES]
        steps = math.ceil(stage.passes * len(self._rows) / stage.batch_size)
        self.steps = min(steps, stage.max_steps or steps)
        self.images: set[Literal["recorded", "rendered"]] = {
            "rendered" if rendered else "recorded"
            for rendered in np.unique(table["rendered"][kept])
        }

    def training(self, seed: int, first_step: int, pinned: bool) -> Iterator[Batch]:
        order = shuffled(self._rows, self._stage.batch_size, seed, range(first_step, self.steps))
        own = (rows[processes.rank() :: processes.count()] for rows in order)
        return self.samples.batches(own, self._stage.workers, pinned)

    def validation(self) -> Iterator[Batch]:
        size = min(self._stage.batch_size, _READ_AT_ONCE)
        for start in range(0, len(self._validation), size):
            yield self.samples.read(self._validation[start : start + size])

    def calibration(self) -> Iterator[Batch]:
        for start in range(0, len(self._calibration), _READ_AT_ONCE):
            yield self.samples.read(self._calibration[start : start + _READ_AT_ONCE])
