"""One log's LMDB.

`frame/<i>` is a JPEG, stored once however many samples show it. The front camera's come first,
and each further camera's are numbered on from there. `semantics/<n>` is a PNG, and `sample/<n>`
holds the sample's small arrays as safetensors.
"""

import os
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path

import cv2
import lmdb
import numpy as np
import safetensors.numpy

from roadworks.errors import RoadworksError
from roadworks.scene.geometry import Array
from roadworks.scene.observation import stack_frames

NO_FRAME = -1
_FILE = "data.mdb"
_PAGE_BYTES = 2**16
_MAX_OPEN = 512  # half of the usual limit on open files


def encode_frame(frame: Array, quality: int) -> bytes:
    bgr = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_sample(position: int, semantics: Array, arrays: Mapping[str, Array]) -> dict[str, bytes]:
    """`arrays["frames"]` names the frames to stack, and `arrays["clip"]` those of the future."""
    compact = {
        name: np.asarray(array, np.float32 if array.dtype.kind == "f" else None, order="C")
        for name, array in arrays.items()
    }
    return {
        f"semantics/{position}": cv2.imencode(".png", semantics)[1].tobytes(),
        f"sample/{position}": safetensors.numpy.save(compact),
    }


def write_database(folder: Path, records: Mapping[str, bytes]) -> None:
    room = sum(len(value) + _PAGE_BYTES for value in records.values()) + 16 * _PAGE_BYTES
    database = lmdb.open(str(folder / _FILE), map_size=room, subdir=False, lock=False, sync=False)
    with database, database.begin(write=True) as write:
        for key in sorted(records):
            write.put(key.encode(), records[key], append=True)


def read_sample(
    folder: Path, position: int, with_image: bool = True, future_frames: int = 0
) -> dict[str, Array]:
    """The sample's arrays, with `image` (3, views * H, W) and `semantics` decoded.

    With `future_frames` it has `has_future` (F,) and `future` (F, 3, H, W), black where absent.
    """
    try:
        with _opened(folder).begin() as read:
            sample = safetensors.numpy.load(_record(read, f"sample/{position}"))
            frames, clip = sample.pop("frames"), sample.pop("clip")[:future_frames]
            sample["semantics"] = _picture(read, f"semantics/{position}", cv2.IMREAD_UNCHANGED)
            if with_image:
                sample["image"] = stack_frames([_frame(read, index) for index in frames])
            if future_frames:
                sample["future"] = _clip(read, clip, now=frames[-1])
                sample["has_future"] = clip != NO_FRAME
    except (lmdb.Error, safetensors.SafetensorError) as error:
        raise RoadworksError(f"The copy {folder} is damaged ({error}). Delete it.") from error
    return sample


def stored_frames(folder: Path) -> list[int]:
    with _opened(folder).begin() as read:
        keys = (bytes(key).decode().split("/") for key in read.cursor().iternext(values=False))
        return sorted(int(index) for kind, index in keys if kind == "frame")


def _frame(read: lmdb.Transaction, index: int) -> Array:
    return _picture(read, f"frame/{index}", cv2.IMREAD_COLOR_RGB)


def _clip(read: lmdb.Transaction, indices: Array, now: int) -> Array:
    frames = [
        np.zeros_like(_frame(read, now)) if index == NO_FRAME else _frame(read, index)
        for index in indices
    ]
    return np.stack(frames).transpose(0, 3, 1, 2)


def _record(read: lmdb.Transaction, key: str) -> bytes:
    if not (data := read.get(key.encode())):
        raise lmdb.Error(f"{key} is missing")
    return bytes(data)


def _picture(read: lmdb.Transaction, key: str, mode: int) -> Array:
    if (picture := cv2.imdecode(np.frombuffer(_record(read, key), np.uint8), mode)) is None:
        raise lmdb.Error(f"{key} is no picture")
    return picture


_handles: OrderedDict[Path, lmdb.Environment] = OrderedDict()


def _opened(folder: Path) -> lmdb.Environment:
    if folder not in _handles:
        if len(_handles) == _MAX_OPEN:
            _handles.popitem(last=False)[1].close()
        path = str(folder / _FILE)
        _handles[folder] = lmdb.open(path, subdir=False, readonly=True, lock=False)
    _handles.move_to_end(folder)
    return _handles[folder]


def _close_all() -> None:
    while _handles:
        _handles.popitem()[1].close()


# A handle that a child inherits corrupts its memory.
os.register_at_fork(before=_close_all)
