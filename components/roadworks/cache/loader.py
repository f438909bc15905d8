"""Reads batches from the stores, through copies on the local disk."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch.utils.data import DataLoader, Dataset

from roadworks.cache.database import read_sample
from roadworks.cache.index import SAMPLES_FILE
from roadworks.errors import RoadworksError
from roadworks.policies.batch import Batch, Inputs
from roadworks.scene.geometry import Array
from roadworks.store.artifacts import Artifact, Store

_COPIERS = 8


class Samples(Dataset[Batch | RoadworksError]):
    """Indexed by an array of rows of `table`, for a whole batch at a time."""

    def __init__(self, store: Store, index: Artifact) -> None:
        self.table = safetensors.numpy.load_file(store.open(index.link) / SAMPLES_FILE)
        self._store, self._logs = store, list(index.parts.values())
        self._copies: dict[int, Path] = {}
        store.require_room(self._logs)

    def read(self, rows: Array) -> Batch:
        places = zip(self.table["log"][rows].tolist(), self.table["position"][rows], strict=True)
        return _collate([read_sample(self._copy(log), position) for log, position in places])

    def __getitem__(self, rows: Array) -> Batch | RoadworksError:
        try:
            return self.read(rows)
        except RoadworksError as error:
            return error  # raised in a worker, its message would be buried in a traceback

    def _copy(self, log: int) -> Path:
        if log not in self._copies:
            self._copies[log] = self._store.open(self._logs[log])
        return self._copies[log]

    @contextmanager
    def prefetching(self, share: slice) -> Iterator[None]:
        """Copies stores ahead of their first read. A copy that fails is reported at that read."""
        pool = ThreadPoolExecutor(_COPIERS)
        for link in self._logs[share]:
            pool.submit(self._store.open, link)
        try:
            yield
        finally:
            pool.shutdown(cancel_futures=True)

    def batches(self, order: Iterable[Array], workers: int, pinned: bool) -> Iterator[Batch]:
        """Starts the workers at once. Batches come in the order asked for."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=order,
            num_workers=workers,
            collate_fn=_unchanged,
            pin_memory=pinned,
            generator=torch.Generator(),  # leaves the training's random numbers alone
        )
        return map(_raised, iter(loader))


def shuffled(rows: Array, batch_size: int, seed: int, steps: range) -> Iterator[Array]:
    """The rows for each of `steps`: pass after pass, each in an order of its own."""
    orders: dict[int, Array] = {}
    for step in steps:
        passes, places = np.divmod(step * batch_size + np.arange(batch_size), len(rows))
        orders = {
            number: orders[number]
            if number in orders
            else np.random.default_rng([seed, number]).permutation(rows)
            for number in np.unique(passes).tolist()
        }
        yield np.concatenate([order[places[passes == number]] for number, order in orders.items()])


def _unchanged(batch: Any) -> Any:
    return batch


def _raised(batch: Batch | RoadworksError) -> Batch:
    if isinstance(batch, RoadworksError):
        raise batch
    return batch


def _collate(samples: Sequence[dict[str, Array]]) -> Batch:
    boxes = [sample.pop("boxes") for sample in samples]
    padded = np.full((len(boxes), max(1, *map(len, boxes)), 7), np.nan, np.float32)
    for row, present in enumerate(boxes):
        padded[row, : len(present)] = present
    columns = {
        name: torch.from_numpy(np.stack([sample[name] for sample in samples]))
        for name in samples[0]
    }
    inputs = Inputs(*(columns.pop(name) for name in Inputs._fields))
    return Batch(inputs, boxes=torch.from_numpy(padded), **columns)
