"""Warps a frame to a nearby pose, as if the world were flat ground inside a round backdrop."""

import cv2
import numpy as np

from roadworks.scene.calibration import Calibration
from roadworks.scene.geometry import Array, to_world

_BACKDROP_M = 20.0
_KNOTS_ACROSS = 128  # the warp is smooth, so it is worked out on a coarse grid


class Reprojector:
    def __init__(self, camera: Calibration) -> None:
        self._camera, size_px = camera, np.array([camera.width_px, camera.height_px])
        counts = np.ceil(size_px * _KNOTS_ACROSS / camera.width_px).astype(int)
        knots = (_pixel_grid(*counts) + 0.5) * size_px / counts - 0.5
        rays = camera.lens.rays(knots) @ camera.rotation.T
        height_m = camera.position[2]
        ranges_m = height_m / np.maximum(-rays[..., 2:], height_m / _BACKDROP_M)
        self._points = camera.position + ranges_m * rays  # (rows, columns, 3) in the ego frame
        self._unmoved = self._pixels(np.zeros(3))

    def warp(self, frame: Array, offset: Array) -> Array:
        """The view from the pose `offset` (3,), given in the frame of the ego that took `frame`.

        The frame's border is smeared over what it does not show.
        """
        size_px = self._camera.width_px, self._camera.height_px
        flow = cv2.resize((self._pixels(offset) - self._unmoved).astype(np.float32), size_px)
        mode = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        return cv2.remap(frame, flow, np.empty(0), mode, borderMode=cv2.BORDER_REPLICATE)

    def _pixels(self, offset: Array) -> Array:
        camera, points = self._camera, self._points.copy()
        points[..., :2] = to_world(points[..., :2], offset)
        return camera.lens.pixels((points - camera.position) @ camera.rotation)


def _pixel_grid(width: int, height: int) -> Array:
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
