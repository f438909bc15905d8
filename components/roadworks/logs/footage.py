"""A log's front camera, decoded in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa
from py123d.api import SceneAPI
from py123d.api.utils.arrow_helper import open_arrow_table
from py123d.datatypes import BaseCameraMetadata

from roadworks.logs.catalog import UnusableLog
from roadworks.scene.drive import Footage
from roadworks.scene.geometry import Array

FRONT_CAMERAS = ("camera.pcam_f0", "camera.ftcam_f0")
RENDERED_CAMERA_NAME = "roadworks-rendered"


@dataclass(frozen=True)
class _Video:
    times_s: Array
    rendered: bool
    path: Path
    positions: Array  # of each frame in the video

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        # Seeking decodes from the last key frame each time, which costs ten times as much.
        try:
            with av.open(self.path, metadata_errors="ignore") as video:
                if not video.streams.video or video.streams.video[0].codec_context is None:
                    raise UnusableLog("damaged video", "it has no pictures")
                # By default the decoder paints over faults, and drops what it cannot read.
                video.streams.video[0].codec_context.options = {"err_detect": "explode"}
                decoded, position = video.decode(video=0), -1
                for wanted in self.positions[list(indices)]:
                    while position < wanted:
                        frame, position = next(decoded), position + 1
                    yield frame.to_ndarray(format="rgb24")
        except StopIteration:
            raise UnusableLog("damaged video", f"it ends after {position + 1} frames") from None
        except av.FFmpegError as error:
            raise UnusableLog("damaged video", str(error.strerror)) from error


@dataclass(frozen=True)
class _Stills:
    times_s: Array
    rendered: bool
    encoded: pa.ChunkedArray  # JPEG or PNG
    rows: Array

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        for row in self.rows[list(indices)]:
            data = np.frombuffer(self.encoded[row].as_py(), np.uint8)
            if len(data) == 0 or (image := cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)) is None:
                raise UnusableLog("damaged image", f"frame {row}")
            yield image


def recorded_footage(scene: SceneAPI, folder: Path, start_us: int) -> Footage | None:
    key = next((key for key in FRONT_CAMERAS if (folder / f"{key}.arrow").exists()), None)
    if key is None:
        return None
    table = open_arrow_table(folder / f"{key}.arrow")
    data = table[f"{key}.data"]
    present = np.flatnonzero(data.is_valid())
    times_us, first = np.unique(table[f"{key}.timestamp_us"].to_numpy()[present], return_index=True)
    times_s, rows = (times_us - start_us) / 1e6, present[first]
    camera = scene.get_all_modality_metadatas()[key]
    assert isinstance(camera, BaseCameraMetadata)
    rendered = camera.camera_name == RENDERED_CAMERA_NAME
    if pa.types.is_integer(data.type):
        positions = data.take(rows).to_numpy()
        if (np.diff(positions, prepend=0) < 0).any():
            raise UnusableLog("damaged video", "its frames are out of order")
        return _Video(times_s, rendered, folder / f"{key}.mp4", positions)
    if pa.types.is_string(data.type):
        # The data version would not cover them, and a changed image would go unnoticed.
        raise UnusableLog("images stored outside the log", "convert it with mp4 or jpeg_binary")
    return _Stills(times_s, rendered, data, rows)
