"""What a reader makes of a log's folder, whatever its format."""

from dataclasses import dataclass
from pathlib import Path

from roadworks.logs.catalog import UnusableLog
from roadworks.logs.config import MissingCamera
from roadworks.scene.calibration import Calibration
from roadworks.scene.drive import Drive, Footage
from roadworks.scene.rendering import RenderedFootage
from roadworks.settings import imported


@dataclass(frozen=True)
class Log:
    drive: Drive
    camera: Footage | None
    calibration: Calibration | None = None
    """Of `camera`. Only warping its frames needs it."""

    def footage(self, missing_camera: MissingCamera) -> Footage:
        if self.camera is not None:
            return self.camera
        if missing_camera == "skip":
            raise UnusableLog("no front camera")
        if self.drive.road is None:
            raise UnusableLog("no front camera, and no map to render one from")
        return RenderedFootage(self.drive, self.drive.times_s)


def read_with(reader: str, folder: Path) -> Log:
    """`reader` is a source's import path. It raises `UnusableLog` for a log to be left out."""
    log: Log = imported(reader)(folder)
    return log
