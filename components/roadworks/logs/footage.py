"""One of a log's cameras, decoded in one pass, and its calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow as pa
from py123d.api import SceneAPI
from py123d.api.utils.arrow_helper import open_arrow_table
from py123d.datatypes import BaseCameraMetadata, FThetaCameraMetadata, PinholeCameraMetadata

from roadworks.logs.catalog import UnusableLog
from roadworks.scene.calibration import Calibration, Lens
from roadworks.scene.config import CameraName
from roadworks.scene.drive import Footage
from roadworks.scene.geometry import Array

_PLACES: dict[CameraName, str] = {
    "front": "f0",
    "front_left": "l0",
    "front_right": "r0",
    "rear": "b0",
}
MODALITIES = {name: (f"camera.pcam_{at}", f"camera.ftcam_{at}") for name, at in _PLACES.items()}
"""123D's keys for each camera: as a pinhole, and as an f-theta camera."""
FRONT_CAMERAS = MODALITIES["front"]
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


def recorded_footage(scene: SceneAPI, folder: Path, key: str, start_us: int) -> Footage:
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


def recorded_calibration(scene: SceneAPI, key: str) -> Calibration | None:
    """None unless the log gives a lens, and a place above the road for it."""
    if (rig := scene.get_ego_state_se3_metadata()) is None:
        return None
    camera = scene.get_all_modality_metadatas()[key]
    assert isinstance(camera, BaseCameraMetadata)
    to_axle = np.linalg.inv(rig.rear_axle_to_imu_se3.transformation_matrix)
    mount = to_axle @ camera.camera_to_imu_se3.transformation_matrix
    road_z = (to_axle @ rig.center_to_imu_se3.transformation_matrix)[2, 3] - rig.height / 2
    lens, position = _lens(camera), mount[:3, 3] - [0, 0, road_z]
    if lens is None or not (lens.usable and np.isfinite(mount).all() and position[2] > 0):
        return None
    return Calibration(camera.width, camera.height, lens, position, mount[:3, :3])


def _lens(camera: BaseCameraMetadata) -> Lens | None:
    if isinstance(camera, FThetaCameraMetadata) and (wide := camera.intrinsics) is not None:
        return Lens.f_theta((wide.cx, wide.cy), wide.fw_poly.tolist())
    if isinstance(camera, PinholeCameraMetadata) and (plain := camera.intrinsics) is not None:
        # Skew and tangential terms shift both ends of a warp almost alike, and are left out.
        bent = camera.distortion if camera.is_distorted else None
        radial = () if bent is None else (bent.k1, bent.k2, bent.k3)
        return Lens.pinhole((plain.fx, plain.fy), (plain.cx, plain.cy), radial)
    return None
