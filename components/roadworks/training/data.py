"""Which samples a stage sees, and in which order."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from roadworks.cache.loader import Samples
from roadworks.errors import UsageError
from roadworks.policies.batch import Batch
from roadworks.scene.geometry import Array
from roadworks.training import processes
from roadworks.training.config import StageConfig

_CALIBRATION_SAMPLES = 2048
_READ_AT_ONCE = 64


class StageData:
    def __init__(self, samples: Samples, stage: StageConfig) -> None:
        self.samples, self._stage = samples.with_future(stage.future_frames), stage
        table = samples.table
        has_route = table["route_left_m"] >= stage.min_route_m
        kept = np.flatnonzero(~table["validation"] & ~table["mined"] & has_route)
        if len(kept) == 0:
            raise UsageError(
                f"No training sample has min_route_m={stage.min_route_m} of route left."
            )
        self.kept, self.short_of_route = len(kept), int((~table["validation"] & ~has_route).sum())
        repeats = np.where(table["braking"][kept], stage.braking_repeats, 1)
        logged, mined = kept.repeat(repeats), np.flatnonzero(table["mined"] & has_route)

        rng = np.random.default_rng(0)
        held_out = np.flatnonzero(table["validation"])
        self._validation = rng.permutation(held_out)[: stage.validation_samples]
        self._calibration = rng.permutation(kept)[:_CALIBRATION_SAMPLES]
        steps = math.ceil(stage.passes * len(logged) / stage.batch_size)
        self.steps = steps if stage.max_steps is None else min(steps, stage.max_steps)
        showings, self.mined = self.steps * stage.batch_size, len(mined)
        most = len(mined) * stage.most_showings / max(showings, 1)
        self.mined_share = min(stage.mined_share, most)
        wanted = round(len(logged) * self.mined_share / (1 - self.mined_share))
        self._rows = np.r_[logged, np.resize(rng.permutation(mined), wanted)]
        shown = np.bincount(self._rows) * showings / len(self._rows)
        self.repeated = np.argsort(-shown, kind="stable")[: (shown > 1).sum()]
        """The rows that the stage shows more than once on average, the most shown first."""
        self.images: set[Literal["recorded", "rendered"]] = {
            "rendered" if rendered else "recorded"
            for rendered in np.unique(table["rendered"][self._rows])
        }

    def order(self, first_step: int) -> Iterator[Array]:
        """This process's rows of the batches that are read, from `first_step` on."""
        batches = shuffled(self._rows, self._stage.batch_size, range(first_step, self.steps))
        return (rows[processes.rank() :: processes.count()] for rows in batches)

    def validation(self) -> Iterator[Batch]:
        size = min(self._stage.batch_size, self._stage.validated_at_once)
        for start in range(0, len(self._validation), size):
            yield self.samples.read(self._validation[start : start + size])

    def calibration(self) -> Iterator[Batch]:
        for start in range(0, len(self._calibration), _READ_AT_ONCE):
            yield self.samples.read(self._calibration[start : start + _READ_AT_ONCE])


def shuffled(rows: Array, batch_size: int, steps: range) -> Iterator[Array]:
    """The rows for each of `steps`: pass after pass, each in an order of its own."""
    orders: dict[int, Array] = {}
    for step in steps:
        passes, places = np.divmod(step * batch_size + np.arange(batch_size), len(rows))
        orders = {
            number: orders[number]
            if number in orders
            else np.random.default_rng(number).permutation(rows)
            for number in np.unique(passes).tolist()
        }
        yield np.concatenate([order[places[passes == number]] for number, order in orders.items()])
