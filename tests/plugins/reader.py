"""A log reader. Its source: `{reader: plugins.reader:read_csv_log, marker: poses.csv}`.

A log is a folder with `poses.csv` (time in s, then x, y and yaw of the rear axle on each line)
and a PNG for each line, named `0.png`, `1.png` and so on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.scene.drive import Drive, Traffic, Vehicle
from roadworks.scene.geometry import Array, Polyline

CAR = Vehicle(length_m=4.6, width_m=1.85, height_m=1.5, wheelbase_m=2.8, axle_to_centre_m=1.4)


@dataclass(frozen=True)
class PngFootage:
    folder: Path
    times_s: Array
    rendered: bool = False

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        for index in indices:
            image = cv2.imread(str(self.folder / f"{index}.png"), cv2.IMREAD_COLOR_RGB)
            if image is None:
                raise UnusableLog("damaged image", f"frame {index}")
            yield image


def read_csv_log(folder: Path) -> Log:
    try:
        times_s, x, y, yaw = np.loadtxt(folder / "poses.csv", delimiter=",", ndmin=2).T
    except ValueError as error:
        raise UnusableLog("damaged file", str(error)) from error
    if len(times_s) < 2:
        raise UnusableLog("fewer than two ego states")
    times_s = times_s - times_s[0]
    driven_m = np.r_[0.0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
    drive = Drive(
        name=f"{folder.parent.name}/{folder.name}",
        vehicle=CAR,
        times_s=times_s,
        poses=np.column_stack([x, y, np.unwrap(yaw)]),
        speeds=np.gradient(driven_m, times_s),
        route=Polyline(np.column_stack([x, y])),
        route_progress_m=driven_m,
        traffic=Traffic(np.empty(0), []),  # unlabelled, so the box losses are masked
        road=None,
    )
    return Log(drive, PngFootage(folder, times_s))
