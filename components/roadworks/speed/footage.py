"""The logs on which the data rows are timed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from py123d import datatypes as dt

from roadworks.errors import UsageError
from roadworks.logs.footage import FRONT_CAMERAS
from roadworks.logs.writer import RENDERED_CAMERA, write_log
from roadworks.scene.geometry import Array
from roadworks.scene.rendering import RenderedFootage
from roadworks.sim.world.scenes import generate_drive
from roadworks.speed.config import Size

_STAND_IN_PX = {"small": (640, 360), "large": (1242, 374)}
_GRAIN = 40  # grey levels; flat colours would decode far quicker than photographs


def log_to_time(logs: Path | None, size: Size, scratch: Path) -> tuple[Path, str]:
    """A log's folder and what to call it: that of `logs` with the least or the most video."""
    if logs is None:
        return _stand_in(size, scratch), "generated frames of {} x {}".format(*_STAND_IN_PX[size])
    videos = [video for camera in FRONT_CAMERAS for video in logs.rglob(f"{camera}.mp4")]
    if not videos:
        raise UsageError(f"{logs} has no 123D log with an MP4 front camera.")
    log = (min if size == "small" else max)(videos, key=lambda video: video.stat().st_size).parent
    return log, f"{log.parent.name}/{log.name}"


@dataclass(frozen=True)
class _Grainy:
    plain: RenderedFootage
    times_s: Array
    size_px: tuple[int, int]
    rendered: bool = True

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        rng = np.random.default_rng(0)
        for frame in self.plain.frames(indices):
            grainy = cv2.add(frame, rng.integers(_GRAIN, size=frame.shape, dtype=np.uint8))
            yield cv2.resize(grainy, self.size_px)


def _stand_in(size: Size, root: Path) -> Path:
    drive, (width, height), own = generate_drive(0, "test", 2), _STAND_IN_PX[size], RENDERED_CAMERA
    camera = dt.PinholeCameraMetadata(
        own.camera_name, own.camera_id, own.intrinsics, None, width, height, own.camera_to_imu_se3
    )
    footage = _Grainy(RenderedFootage(drive, drive.times_s), drive.times_s, (width, height))
    return write_log(root, drive, footage, camera)
