"""Cameras drawn from map and boxes: flat ground, plain colours, no texture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from roadworks.scene.calibration import LEVEL, Calibration, Lens
from roadworks.scene.classes import BoxClass
from roadworks.scene.config import CameraName
from roadworks.scene.drive import Boxes, Drive
from roadworks.scene.geometry import Array, Polyline, box_corners, direction, to_local, to_world
from roadworks.scene.painting import GroundLayer, fill, fixed_point
from roadworks.scene.road import Marking, RoadMap, merged

_SKY, _GRASS, _WALKWAY = (165, 200, 235), (95, 135, 80), (175, 170, 160)
_ASPHALT, _CROSSWALK = (62, 64, 70), (120, 122, 128)
_WHITE, _YELLOW = (235, 235, 235), (230, 195, 60)
_PAINTS = {
    BoxClass.VEHICLE: [(215, 50, 45), (50, 110, 230), (240, 240, 245), (30, 190, 200)],
    BoxClass.PEDESTRIAN: [(255, 70, 200)],
    BoxClass.TWO_WHEELER: [(160, 90, 240)],
    BoxClass.STATIC: [(255, 140, 20)],
}
# Corners 0-3 stand on the ground and 4-7 above them. Each face is anticlockwise from outside.
_FACES = np.array([[0, 4, 5, 1], [1, 5, 6, 2], [2, 6, 7, 3], [3, 7, 4, 0], [7, 6, 5, 4]])
_FACE_SHADES = (0.7, 1.0, 0.7, 0.85, 0.9)
_MARKING_WIDTH_M, _DASH_M, _DASH_PERIOD_M = 0.15, 3.0, 9.0
_REACH_M = 100.0
# Points nearer than this are pushed out to it instead of being clipped. That is exact on the
# ground while edges are too short to reach from there into the picture.
_NEAR_M, _MAX_EDGE_M = 0.7, 2.5


@dataclass(frozen=True)
class Pinhole:
    """A level camera that looks forward from the ego's centre line."""

    width_px: int = 256
    height_px: int = 128
    focal_px: float = 168.0
    horizon_px: float = 40.0
    ahead_of_axle_m: float = 1.5
    height_m: float = 1.7

    @property
    def calibration(self) -> Calibration:
        centre_px = (self.width_px - 1) / 2, self.horizon_px
        lens = Lens.pinhole((self.focal_px, self.focal_px), centre_px)
        position = np.array([self.ahead_of_axle_m, 0.0, self.height_m])
        return Calibration(self.width_px, self.height_px, lens, position, LEVEL)

    def pixels(self, points: Array, height_m: Array | float = 0.0) -> Array:
        """(column, row) of points (..., 2) ahead and left of the camera."""
        scale = self.focal_px / np.maximum(points[..., 0], _NEAR_M)
        column = (self.width_px - 1) / 2 - points[..., 1] * scale
        return np.stack([column, self.horizon_px + (self.height_m - height_m) * scale], axis=-1)


CAMERA = Pinhole()
_YAWS_DEG: dict[CameraName, float] = {"front": 0, "front_left": 55, "front_right": -55, "rear": 180}


def rendered_calibration(camera: CameraName) -> Calibration:
    """Every rendered camera is the front one, turned where it stands."""
    cos, sin = direction(np.radians(_YAWS_DEG[camera]))
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return replace(CAMERA.calibration, rotation=turn @ LEVEL)


class Renderer:
    def __init__(self, road: RoadMap) -> None:
        self._backdrop = np.full((CAMERA.height_px, CAMERA.width_px, 3), _GRASS, np.uint8)
        self._backdrop[: int(CAMERA.horizon_px) + 1] = _SKY
        self._layers = {
            _WALKWAY: GroundLayer.of_surface(merged(road.walkways), _MAX_EDGE_M),
            _ASPHALT: GroundLayer.of_surface(road.surface, _MAX_EDGE_M),
            _CROSSWALK: GroundLayer.of_surface(merged(road.crosswalks), _MAX_EDGE_M),
            _WHITE: _paintwork([marking for marking in road.markings if not marking.yellow]),
            _YELLOW: _paintwork([marking for marking in road.markings if marking.yellow]),
        }

    def render(self, pose: Array, boxes: Boxes | None, camera: CameraName = "front") -> Array:
        """The view (H, W, 3) uint8 RGB of an ego whose rear axle is at `pose`."""
        mount = np.array([CAMERA.ahead_of_axle_m, 0.0, np.radians(_YAWS_DEG[camera])])
        picture, eye = self._backdrop.copy(), to_world(mount, pose)
        for colour, layer in self._layers.items():
            if layer:
                fill(picture, layer.project(eye, _REACH_M, CAMERA.pixels), colour)
        if boxes:
            _draw_boxes(picture, boxes, eye, obliquely=camera != "front")
        return picture


def _paintwork(markings: Sequence[Marking]) -> GroundLayer:
    strokes = []
    for marking in markings:
        if marking.dashed:
            line = Polyline(marking.line)
            starts_m = np.arange(0.0, line.length_m - _DASH_M, _DASH_PERIOD_M)
            strokes += list(shapely.linestrings(line.points_at(starts_m[:, None] + [0, _DASH_M])))
        else:
            strokes.append(shapely.LineString(marking.line))
    paint = shapely.buffer(np.array(strokes, dtype=object), _MARKING_WIDTH_M / 2, cap_style="flat")
    return GroundLayer.of_surface(shapely.union_all(paint), _MAX_EDGE_M)


def _draw_boxes(picture: Array, boxes: Boxes, eye: Array, obliquely: bool) -> None:
    centres = to_local(boxes.poses, eye)
    corners = box_corners(centres, boxes.sizes)
    footprints = np.tile(_cut_short(corners) if obliquely else corners, (1, 2, 1))
    heights_m = boxes.sizes[:, 2:] * np.repeat([0.0, 1.0], 4)
    faces = CAMERA.pixels(footprints, heights_m)[:, _FACES]  # (N, 5 faces, 4 corners, 2)
    first, second = faces[:, :, 2] - faces[:, :, 0], faces[:, :, 3] - faces[:, :, 1]
    facing = first[..., 0] * second[..., 1] > first[..., 1] * second[..., 0]
    distances_m = np.hypot(centres[:, 0], centres[:, 1])
    seen = np.flatnonzero((footprints[..., 0].max(axis=1) > _NEAR_M) & (distances_m < _REACH_M))
    outlines = fixed_point(faces)
    for box in seen[np.argsort(-distances_m[seen])]:
        paints = _PAINTS[BoxClass(boxes.classes[box])]
        red, green, blue = paints[boxes.tracks[box] % len(paints)]
        for face in np.flatnonzero(facing[box]):
            shade = _FACE_SHADES[face]
            colour = int(red * shade), int(green * shade), int(blue * shade)
            fill(picture, [outlines[box, face]], colour)


def _cut_short(corners: Array) -> Array:
    """Slides those of the corners (N, 4, 2) that are too near along the sides of their boxes.

    Pushing them out does the same, but only to traffic that runs along the camera's axis.
    """
    sides = corners[:, [1, 0, 3, 2]] - corners
    lacking_m, gained_m = np.maximum(_NEAR_M - corners[..., :1], 0), sides[..., :1]
    shares = np.divide(lacking_m, gained_m, out=np.zeros_like(lacking_m), where=gained_m > 0)
    return np.asarray(corners + sides * np.minimum(shares, 1))


@dataclass(frozen=True)
class RenderedFootage:
    """What a rendered camera sees along a drive that has a map."""

    drive: Drive
    times_s: Array
    camera: CameraName = "front"
    rendered: bool = True

    def frames(self, indices: Sequence[int]) -> Iterator[Array]:
        assert self.drive.road is not None
        renderer = Renderer(self.drive.road)
        for time_s in self.times_s[list(indices)]:
            pose, boxes = self.drive.poses_at(time_s), self.drive.traffic.at(time_s)
            yield renderer.render(pose, boxes, self.camera)
