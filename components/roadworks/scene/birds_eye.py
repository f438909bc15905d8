"""The ground ahead of the ego from above, as a class per pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

from roadworks.scene.classes import BOX_PIXELS, PixelClass
from roadworks.scene.config import BirdsEyeConfig
from roadworks.scene.drive import Boxes
from roadworks.scene.geometry import Array, box_corners, to_local
from roadworks.scene.painting import SUBPIXEL_BITS, Colour, GroundLayer, fill, fixed_point
from roadworks.scene.road import RoadMap, merged

_CENTRELINE_WIDTH_M = 0.5
_SMALLEST_BOX_M = 0.4
_COLOURS = {
    PixelClass.BACKGROUND: (238, 240, 236),
    PixelClass.ROAD: (150, 155, 165),
    PixelClass.WALKWAY: (208, 204, 192),
    PixelClass.CENTRELINE: (186, 190, 198),
    PixelClass.STATIC: (240, 150, 40),
    PixelClass.VEHICLE: (45, 70, 130),
    PixelClass.PEDESTRIAN: (215, 40, 130),
}


@dataclass(frozen=True)
class Grid:
    config: BirdsEyeConfig

    @property
    def shape(self) -> tuple[int, int]:
        return self.config.shape_px

    def pixels(self, points: Array) -> Array:
        """Ego-frame points (..., 2) as (column, row), whole numbers being pixel centres."""
        return np.asarray(
            (points + np.array([0, self.config.side_m])) * self.config.pixels_per_m - 0.5
        )

    def holds(self, points: Array) -> Array:
        x, y = points[..., 0], points[..., 1]
        return (x >= 0) & (x < self.config.ahead_m) & (np.abs(y) < self.config.side_m)

    def draw_line(self, picture: Array, points: Array, colour: Colour) -> None:
        line = fixed_point(self.pixels(points[np.isfinite(points).all(axis=1), :2]))
        cv2.polylines(picture, [line], False, colour, 2, cv2.LINE_AA, SUBPIXEL_BITS)

    def draw_boxes(self, picture: Array, poses: Array, sizes: Array, colour: Colour) -> None:
        for corners in fixed_point(self.pixels(box_corners(poses, sizes))):
            fill(picture, [corners], colour)


class BirdsEye:
    def __init__(self, road: RoadMap | None, config: BirdsEyeConfig) -> None:
        road = road or RoadMap(lanes=())
        self.grid = Grid(config)
        self._surfaces = {
            PixelClass.ROAD: GroundLayer.of_surface(road.surface),
            PixelClass.WALKWAY: GroundLayer.of_surface(merged(road.walkways)),
        }
        self._centrelines = GroundLayer([lane.centre for lane in road.lanes])

    def classes(self, pose: Array, boxes: Boxes | None) -> Array:
        """The grid ahead of `pose`, as uint8 `PixelClass` values."""
        config, picture = self.grid.config, np.zeros(self.grid.shape, np.uint8)
        view = pose, float(np.hypot(config.ahead_m, config.side_m)), self.grid.pixels
        for label, layer in self._surfaces.items():
            fill(picture, layer.project(*view), int(label))
        width_px = max(1, round(_CENTRELINE_WIDTH_M * config.pixels_per_m))
        lines, colour = self._centrelines.project(*view), int(PixelClass.CENTRELINE)
        cv2.polylines(picture, lines, False, colour, width_px, shift=SUBPIXEL_BITS)
        if boxes:
            poses, sizes = to_local(boxes.poses, pose), np.maximum(boxes.sizes, _SMALLEST_BOX_M)
            for box_class, label in BOX_PIXELS.items():
                if (rows := boxes.classes == box_class).any():
                    self.grid.draw_boxes(picture, poses[rows], sizes[rows], int(label))
        return picture


def coloured(classes: Array) -> Array:
    """A grid of classes as RGB."""
    return np.asarray(np.array([_COLOURS[label] for label in PixelClass], np.uint8)[classes])


def upright(picture: Array) -> Array:
    """A grid turned for people: forward is up, and left is left."""
    return np.ascontiguousarray(picture.swapaxes(0, 1)[::-1, ::-1])
