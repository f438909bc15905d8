"""Which way each pixel of a camera looks. Camera frame: x right, y down, z forward."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from roadworks.scene.geometry import Array

LEVEL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
"""The rotation of a camera that looks straight ahead."""

_PINHOLE_ANGLES = np.radians(np.linspace(0, 85, 851))
_F_THETA_ANGLES = np.radians(np.linspace(0, 150, 1501))


@dataclass(frozen=True)
class Lens:
    """Any lens that is symmetric about its axis, as a table of radius against angle."""

    centre_px: Array  # (2,) column and row of the axis
    scale_px: Array  # (2,) columns and rows per unit of radius
    angles: Array  # (K,) from the axis, in rad
    radii: Array  # (K,), rising

    @classmethod
    def pinhole(
        cls, focal_px: Sequence[float], centre_px: Sequence[float], radial: Sequence[float] = ()
    ) -> "Lens":
        """`radial` is OpenCV's k1, k2 and k3."""
        slopes = np.tan(_PINHOLE_ANGLES)
        radii = slopes * polyval(slopes**2, [1.0, *radial])
        return cls._of(centre_px, focal_px, _PINHOLE_ANGLES, radii)

    @classmethod
    def f_theta(cls, centre_px: Sequence[float], polynomial: Sequence[float]) -> "Lens":
        """`polynomial` gives the radius in pixels from the angle, lowest power first."""
        return cls._of(centre_px, (1, 1), _F_THETA_ANGLES, polyval(_F_THETA_ANGLES, polynomial))

    @classmethod
    def _of(
        cls, centre_px: Sequence[float], scale_px: Sequence[float], angles: Array, radii: Array
    ) -> "Lens":
        # A fitted polynomial folds back somewhere outside the picture.
        count = 1 + int(np.cumprod(np.diff(radii) > 0).sum())
        return cls(np.array(centre_px), np.array(scale_px), angles[:count], radii[:count])

    @property
    def usable(self) -> bool:
        """False for the zeros and NaNs that stand for a missing calibration."""
        finite = np.isfinite([self.centre_px, self.scale_px]).all()
        return bool(finite and (self.scale_px > 0).all() and len(self.radii) > 1)

    def rays(self, pixels: Array) -> Array:
        """Unit vectors (..., 3) for (column, row)."""
        offsets = (pixels - self.centre_px) / self.scale_px
        radii = np.linalg.norm(offsets, axis=-1, keepdims=True)
        angles = np.interp(radii, self.radii, self.angles)
        across = offsets * np.sin(angles) / np.maximum(radii, 1e-12)
        return np.concatenate([across, np.cos(angles)], axis=-1)

    def pixels(self, points: Array) -> Array:
        """(column, row) of points (..., 3). Those that it cannot see land on its rim."""
        off_axis = np.hypot(points[..., :1], points[..., 1:2])
        radii = np.interp(np.arctan2(off_axis, points[..., 2:]), self.angles, self.radii)
        offsets = points[..., :2] * (radii / np.maximum(off_axis, 1e-12))
        return np.asarray(self.centre_px + offsets * self.scale_px)


@dataclass(frozen=True)
class Calibration:
    width_px: int
    height_px: int
    lens: Lens
    position: Array  # (3,) in the ego frame, with z up from the road
    rotation: Array  # (3, 3) from the camera's frame to the ego's
