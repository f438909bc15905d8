"""A frozen encoder's tokens, computed once for a stage and kept on the local disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roadworks.cache.loader import Samples, read_ahead
from roadworks.policies.batch import Batch
from roadworks.policies.device import mixed_precision
from roadworks.policies.network import Network
from roadworks.scene.geometry import Array
from roadworks.training import processes
from roadworks.training.config import StageConfig
from roadworks.training.data import StageData

_AT_ONCE = 32
_DISK_SHARE = 0.8


@dataclass(frozen=True)
class _TokenFile:
    """All that a loader's worker needs."""

    samples: Samples
    path: Path
    rows: Array  # those that it holds, rising
    shape: tuple[int, ...]  # of one row: (seeds, N, C)
    dtype: torch.dtype

    def holds(self, rows: Array) -> Array:
        return np.searchsorted(self.rows, rows) < np.searchsorted(self.rows, rows, side="right")

    def read(self, rows: Array) -> Batch:
        """With an image for each row that the file lacks, and no tokens for it yet."""
        held, encoded = self.holds(rows), torch.empty(len(rows), *self.shape, dtype=self.dtype)
        with self.path.open("rb", buffering=0) as file:
            for place in np.flatnonzero(held):
                into = _bytes_of(encoded[place])
                file.seek(int(np.searchsorted(self.rows, rows[place])) * into.nbytes)
                file.readinto(into)
        batch = self.samples.read(rows, with_image=~held)
        return batch._replace(inputs=batch.inputs._replace(encoded=encoded))


class FeatureCache:
    """As many samples as `feature_cache_gb` allows. The rest are encoded at each reading."""

    def __init__(
        self, networks: Sequence[Network], data: StageData, stage: StageConfig, folder: Path
    ) -> None:
        self._networks, self._device = networks, next(networks[0].parameters()).device
        one = self._encode(data.samples.read(data.repeated[:1]).inputs.image)[0]
        free = processes.from_first(lambda: data.samples.spare_bytes)
        room = min(stage.feature_cache_gb * 1e9 * len(networks), _DISK_SHARE * free)
        rows = np.sort(data.repeated[: int(room // one.nbytes)])
        self._file = _TokenFile(data.samples, folder / "tokens", rows, tuple(one.shape), one.dtype)
        self.count, self.read = len(rows), self._file.read
        self._fill(stage.workers, one.nbytes)

    @staticmethod
    def suits(network: Network, data: StageData, stage: StageConfig) -> bool:
        frozen = set(network.encoder_modules) <= set(stage.frozen_modules)
        return all([network.encoder_modules, frozen, stage.feature_cache_gb, len(data.repeated)])

    def completed(self, batch: Batch, rows: Array) -> Batch:
        """What `read` gave for `rows`, with every seed's tokens (B, seeds, N, C) and no image."""
        image, encoded = batch.inputs.image, batch.inputs.encoded
        assert encoded is not None
        if len(image):
            lacking = torch.from_numpy(np.flatnonzero(~self._file.holds(rows)))
            encoded[lacking.to(self._device, non_blocking=True)] = self._encode(image)
        return batch._replace(inputs=batch.inputs._replace(image=image.new_empty(len(rows), 0)))

    def _fill(self, workers: int, row_bytes: int) -> None:
        rows, path = self._file.rows, self._file.path
        starts = range(0, len(rows), _AT_ONCE)[processes.rank() :: processes.count()]
        order, pinned = (rows[at : at + _AT_ONCE] for at in starts), self._device.type == "cuda"
        path.touch()
        with path.open("r+b") as file:
            read = self._file.samples.with_future(0).read
            batches = read_ahead(read, order, workers, pinned, 2 * workers)
            for start, batch in zip(starts, batches, strict=True):
                file.seek(start * row_bytes)
                file.write(_bytes_of(self._encode(batch.inputs.image).cpu()))
        processes.wait_for_all()

    @torch.no_grad()
    def _encode(self, image: Tensor) -> Tensor:
        """In the precision in which the next layer would read them."""
        image = image.to(self._device, non_blocking=True)
        with mixed_precision(self._device):
            tokens = torch.stack([network.encode(image) for network in self._networks], dim=1)
        return tokens.bfloat16() if self._device.type == "cuda" else tokens


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.flatten().view(torch.uint8).numpy().data
