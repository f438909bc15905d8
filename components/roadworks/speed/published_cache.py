"""The loader's baseline: the cache as "Driving Made Simple" lays it out.

Each sample has a JPEG of its stacked frames, a PNG of its classes, and dense box targets.
"""

import zlib
from pathlib import Path

import cv2
import lmdb
import numpy as np
import torch
from torch import Tensor

from roadworks.cache.database import encode_frame
from roadworks.policies.batch import Batch
from roadworks.policies.transfuser.centernet import heat_targets
from roadworks.scene.config import BirdsEyeConfig
from roadworks.scene.geometry import Array

_QUALITY, _ZLIB_LEVEL = 95, 1


class PublishedCache:
    def __init__(self, samples: Batch, grid: BirdsEyeConfig, folder: Path) -> None:
        self._targets = _dense_targets(samples.boxes, grid)
        self._database = lmdb.open(str(folder), map_size=2**32, lock=False)
        with self._database.begin(write=True) as write:
            for row, image in enumerate(samples.inputs.image):
                records = {
                    "image": encode_frame(image.permute(1, 2, 0).numpy(), _QUALITY),
                    "semantics": cv2.imencode(".png", samples.semantics[row].numpy())[1].tobytes(),
                }
                for name, target in self._targets.items():
                    records[name] = zlib.compress(target[row].tobytes(), _ZLIB_LEVEL)
                for name, record in records.items():
                    write.put(f"{row}/{name}".encode(), record)

    def read(self, rows: Array) -> dict[str, Tensor]:
        samples = [self._sample(row) for row in rows]
        return {
            name: torch.from_numpy(np.stack([sample[name] for sample in samples]))
            for name in samples[0]
        }

    def _sample(self, row: int) -> dict[str, Array]:
        with self._database.begin(buffers=True) as read:

            def record(name: str) -> Array:
                return np.frombuffer(read.get(f"{row}/{name}".encode()) or b"", np.uint8)

            pictures = {"image": cv2.IMREAD_COLOR_RGB, "semantics": cv2.IMREAD_UNCHANGED}
            return {
                name: np.asarray(cv2.imdecode(record(name), mode))
                for name, mode in pictures.items()
            } | {
                name: np.frombuffer(zlib.decompress(record(name).data), like.dtype).reshape(
                    like.shape[1:]
                )
                for name, like in self._targets.items()
            }


def _dense_targets(boxes: Tensor, grid: BirdsEyeConfig) -> dict[str, Array]:
    """Each (B, channels, rows, columns), in cells of 1 m."""
    present, shape = boxes[..., 0].isfinite(), (2 * grid.side_m, grid.ahead_m)
    boxes = boxes.nan_to_num()
    cells = (boxes[..., :2] + torch.tensor([0, grid.side_m])).long()
    targets = {"heat": heat_targets(cells, boxes[..., 3:5], boxes[..., 6].long(), present, shape)}
    at_centres = {
        "size": boxes[..., 3:5],
        "offset": boxes[..., :2] % 1,
        "yaw_bin": boxes[..., 2:3].round(),
        "yaw_residual": boxes[..., 2:3] % 1,
        "speed": boxes[..., 5:6],
        "weight": torch.ones_like(boxes[..., :1]),
    }
    samples, (columns, rows) = present.nonzero()[:, 0], cells[present].unbind(-1)
    for name, values in at_centres.items():
        targets[name] = torch.zeros(len(boxes), values.shape[-1], *shape)
        targets[name][samples, :, rows, columns] = values[present]
    return {name: target.numpy() for name, target in targets.items()}
