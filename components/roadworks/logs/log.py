"""What a reader makes of a log's folder, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from roadworks.logs.catalog import UnusableLog
from roadworks.logs.config import MissingCamera
from roadworks.logs.rig import Camera, Rig, blaming
from roadworks.scene.calibration import Calibration
from roadworks.scene.config import FRONT_ONLY, CameraName, Cameras
from roadworks.scene.drive import Drive, Footage
from roadworks.scene.rendering import RenderedFootage, rendered_calibration
from roadworks.settings import imported


@dataclass(frozen=True)
class Log:
    drive: Drive
    camera: Footage | None
    """The front one."""
    calibration: Calibration | None = None
    """Of `camera`. Only warping its frames needs it."""
    other_camera: Callable[[CameraName], Camera | None] = lambda name: None
    """Opens one only when a policy needs it, so that it costs and spoils nothing otherwise."""

    def footage(self, missing_camera: MissingCamera, cameras: Cameras = FRONT_ONLY) -> Rig:
        return Rig({name: self._camera(name, missing_camera) for name in cameras})

    def _camera(self, name: CameraName, missing_camera: MissingCamera) -> Camera:
        front = self.camera
        if name == "front" and front is not None:
            return Camera(front, self.calibration)
        with blaming(name):
            if name != "front" and (recorded := self.other_camera(name)):
                return recorded
        # Generated logs store only the front view, and so are the same data for every rig.
        if missing_camera == "skip" and not (front is not None and front.rendered):
            raise UnusableLog(f"no {name} camera")
        if self.drive.road is None:
            raise UnusableLog(f"no {name} camera, and no map to render one from")
        times_s = self.drive.times_s if front is None else front.times_s
        return Camera(RenderedFootage(self.drive, times_s, name), rendered_calibration(name))


def read_with(reader: str, folder: Path) -> Log:
    """`reader` is a source's import path. It raises `UnusableLog` for a log to be left out."""
    log: Log = imported(reader)(folder)
    return log
