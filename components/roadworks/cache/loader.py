"""Reads batches from the stores, through copies on the local disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch
from torch.utils.data import DataLoader, Dataset

from roadworks.cache.database import read_sample
from roadworks.cache.index import SAMPLES_FILE, joined, table_of
from roadworks.cache.summary import LogSummary
from roadworks.errors import RoadworksError
from roadworks.policies.batch import Batch, Inputs
from roadworks.scene.geometry import Array
from roadworks.store.artifacts import Artifact, Link, Store

_COPIERS = 8

Reader = Callable[[Array], Batch]
"""From rows of the index to their batch."""


class Samples:
    def __init__(
        self, store: Store, index: Artifact, chosen: Link | None = None, mined: Sequence[Link] = ()
    ) -> None:
        """`chosen` holds a table to use in place of the index's: some of its rows, and perhaps
        further columns, which batches carry if they are named as fields of `Batch`.

        `mined` are further stores. Their rows come last, and every batch then has `rejected`.
        """
        tables = [safetensors.numpy.load_file(store.open(chosen or index.link) / SAMPLES_FILE)]
        for log, link in enumerate(mined, len(index.parts)):
            summary = LogSummary.model_validate_json(store.read(link, LogSummary.file_name))
            tables.append(table_of(log, summary))
        self.table = joined(tables)
        self.table["mined"] = self.table["log"] >= len(index.parts)
        self._store, self._logs = store, [*index.parts.values(), *mined]
        self._has_mined = bool(mined)
        self._copies: dict[int, Path] = {}
        self._future_frames = 0
        self.spare_bytes = store.require_room(self._logs)

    def with_future(self, frames: int) -> Self:
        """The same samples, in batches that carry the first `frames` of `labels.future_s`."""
        samples = copy(self)
        samples._future_frames = frames
        return samples

    def read(self, rows: Array, with_image: Array | bool = True) -> Batch:
        """`rows` are those of `table`. The batch has an image for each that `with_image` marks."""
        logs, positions = (self.table[name][rows].tolist() for name in ("log", "position"))
        wanted = np.broadcast_to(with_image, len(rows))
        read = partial(read_sample, future_frames=self._future_frames)
        samples = list(map(read, map(self._copy, logs), positions, wanted))
        for sample in samples if self._has_mined else ():
            sample.setdefault("rejected", np.full_like(sample["waypoints"], np.nan))
        batch = _collate(samples)
        columns = (name for name in Batch._fields if name in self.table)
        labels: dict[str, Any] = {one: torch.from_numpy(self.table[one][rows]) for one in columns}
        return batch._replace(**labels)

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


def read_ahead(
    read: Reader, order: Iterable[Array], workers: int, pinned: bool, ahead: int = 2
) -> Iterator[Batch]:
    """Starts the workers at once, and keeps `ahead` batches or more ready, in order."""
    loader = DataLoader(
        _Batches(read),
        batch_size=None,
        sampler=order,
        num_workers=workers,
        prefetch_factor=ahead // workers + 1 if workers else None,
        collate_fn=_unchanged,
        pin_memory=pinned,
        generator=torch.Generator(),  # leaves the training's random numbers alone
    )
    return map(_raised, iter(loader))


@dataclass(frozen=True)
class _Batches(Dataset[Batch | RoadworksError]):
    read: Reader

    def __getitem__(self, rows: Array) -> Batch | RoadworksError:
        try:
            return self.read(rows)
        except RoadworksError as error:
            return error  # raised in a worker, its message would be buried in a traceback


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
    images = [sample.pop("image") for sample in samples if "image" in sample]
    image = torch.from_numpy(np.stack(images) if images else np.empty(0, np.uint8))
    columns = {
        name: torch.from_numpy(np.stack([sample[name] for sample in samples]))
        for name in samples[0]
    }
    inputs = Inputs(image, *(columns.pop(name) for name in ("speed", "target_points", "history")))
    return Batch(inputs, boxes=torch.from_numpy(padded), **columns)
