"""Warps a frame to a nearby pose, as if the world were a flat street between two walls."""

import cv2
import numpy as np

from roadworks.scene.calibration import Calibration
from roadworks.scene.geometry import Array, to_world

_WALLS_M = 8.0  # to either side
_FARTHEST_M = 100.0
_KNOTS_ACROSS = 128  # the warp is smooth, so it is worked out on a coarse grid


class Reprojector:
    def __init__(self, camera: Calibration) -> None:
        self._camera, size_px = camera, np.array([camera.width_px, camera.height_px])
        counts = np.ceil(size_px * _KNOTS_ACROSS / camera.width_px).astype(int)
        grid = np.stack(np.meshgrid(*map(np.arange, counts)), axis=-1)
        knots = (grid + 0.5) * size_px / counts - 0.5
        rays = camera.lens.rays(knots) @ camera.rotation.T
        to_ground, to_wall = -rays[..., 2:] / camera.position[2], np.abs(rays[..., 1:2]) / _WALLS_M
        ranges_m = 1 / np.maximum(np.maximum(to_ground, to_wall), 1 / _FARTHEST_M)
        self._points = camera.position + ranges_m * rays  # (rows, columns, 3) in the ego frame
        self._unmoved = self._pixels(np.zeros(3))

    def warp(self, frame: Array, offset: Array) -> Array:
        """The view from the pose `offset` (3,), given in the frame of the ego that took `frame`.

        The frame's border is smeared over what it does not show.
        """
        size_px = self._camera.width_px, self._camera.height_px
        flow = cv2.resize((self._pixels(offset) - self._unmoved).astype(np.float32), size_px)
        columns = flow[..., 0] + np.arange(size_px[0], dtype=np.float32)
        rows = flow[..., 1] + np.arange(size_px[1], dtype=np.float32)[:, None]
        return cv2.remap(frame, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _pixels(self, offset: Array) -> Array:
        camera, points = self._camera, self._points.copy()
        points[..., :2] = to_world(points[..., :2], offset)
        return camera.lens.pixels((points - camera.position) @ camera.rotation)
