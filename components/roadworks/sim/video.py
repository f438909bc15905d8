"""A rollout as a video: the front camera, and beside it the view from above with the plan.

Any further cameras stand in a row below.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from roadworks.scene.birds_eye import BirdsEye, coloured, upright
from roadworks.scene.config import FRONT_ONLY, BirdsEyeConfig, CameraName, Cameras
from roadworks.scene.drive import Drive
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array, shifted, to_local, to_world
from roadworks.scene.painting import caption
from roadworks.sim.closed_loop import Rollout
from roadworks.sim.scene import Camera, Scene
from roadworks.sim.vehicle import STEP_S

_VIEW = BirdsEyeConfig(ahead_m=48, side_m=16, pixels_per_m=5)
_BEHIND_M = 8.0
_HEIGHT_PX = _VIEW.ahead_m * _VIEW.pixels_per_m
_EGO, _PLAN, _RECORDED = (10, 110, 60), (30, 200, 110), (255, 255, 255)
_GAP_PX = 16
_LEFT_TO_RIGHT: Cameras = ("front_left", "rear", "front_right")

Film = Sequence[Array]
"""A picture (H, W, 3) uint8 RGB for each of the simulator's steps."""


@dataclass(frozen=True)
class _Still(Scene):
    images: Mapping[CameraName, Array]

    def camera(self, name: CameraName = "front") -> Camera:
        return lambda step, pose, boxes: self.images[name]


def film_rollout(rollout: Rollout, last_step: int, cameras: Cameras = FRONT_ONLY) -> Film:
    views = {name: rollout.scene.camera(name) for name in cameras}
    birds_eye = BirdsEye(rollout.scene.drive.road, _VIEW)
    return [_picture(rollout, step, views, birds_eye) for step in range(last_step + 1)]


def film_plan(drive: Drive, time_s: float, images: Mapping[CameraName, Array], plan: Plan) -> Film:
    """The ego follows one plan exactly, beside the `images` from which it was made."""
    scene = _Still(drive, time_s, min(time_s + plan.times_s[-1], drive.duration_s), images)
    poses = to_world(plan.at(scene.times_s - time_s), drive.poses_at(time_s))
    boxes = [drive.traffic.at(then_s) for then_s in scene.times_s]
    return film_rollout(Rollout(scene, poses, 1, boxes, {0: plan}), len(poses) - 1, tuple(images))


def side_by_side(left: Film, right: Film) -> Film:
    """The one that ends first stays at its last picture."""
    gap = np.full((len(left[0]), _GAP_PX, 3), 255, np.uint8)
    return [
        np.hstack([left[min(step, len(left) - 1)], gap, right[min(step, len(right) - 1)]])
        for step in range(max(len(left), len(right)))
    ]


def write_video(pictures: Film, path: Path) -> None:
    """H.264 in MP4, which every browser plays."""
    with av.open(path, "w", options={"movflags": "+faststart"}) as video:
        options = {"crf": "26", "preset": "veryfast", "threads": "1"}
        stream = video.add_stream("h264", Fraction(round(1 / STEP_S)), options)
        stream.height, stream.width = pictures[0].shape[:2]
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        video.mux(stream.encode())


def _picture(
    rollout: Rollout, step: int, cameras: Mapping[CameraName, Camera], birds_eye: BirdsEye
) -> Array:
    scene, pose, grid = rollout.scene, rollout.poses[step], birds_eye.grid
    drive, origin = scene.drive, shifted(pose, -_BEHIND_M)
    boxes = rollout.boxes[step]
    above = coloured(birds_eye.classes(origin, boxes))
    grid.draw_line(above, to_local(drive.poses_at(scene.times_s), origin), _RECORDED)
    planned = max((made for made in rollout.plans if made <= step), default=None)
    if planned is not None:
        plan = to_world(rollout.plans[planned].poses, rollout.poses[planned])
        grid.draw_line(above, to_local(plan, origin), _PLAN)
    ego = to_local(drive.vehicle.centres(pose[None]), origin)
    grid.draw_boxes(above, ego, drive.vehicle.size[None], _EGO)
    views = {name: camera(step, pose, boxes) for name, camera in cameras.items()}
    ahead = views.pop("front")
    width_px = 2 * round(_HEIGHT_PX * ahead.shape[1] / ahead.shape[0] / 2)  # H.264 needs it even
    picture = np.hstack([cv2.resize(ahead, (width_px, _HEIGHT_PX)), upright(above)])
    return np.vstack([picture, _row(views, picture.shape[1])]) if views else picture


def _row(views: Mapping[CameraName, Array], width_px: int) -> Array:
    """Each at most half as wide as the row, in the shape of the first, and under its name."""
    first, cell_px = next(iter(views.values())), width_px // max(len(views), 2)
    height_px = 2 * round(cell_px * first.shape[0] / first.shape[1] / 2)
    row = np.full((_GAP_PX + height_px, width_px, 3), 255, np.uint8)
    for place, name in enumerate(sorted(views, key=_LEFT_TO_RIGHT.index)):
        start = place * cell_px
        row[_GAP_PX:, start : start + cell_px - 2] = cv2.resize(
            views[name], (cell_px - 2, height_px)
        )
        caption(row[:, start:], name)
    return row
