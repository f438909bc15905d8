"""Planar geometry. A point is (x, y) in metres, and a pose (x, y, yaw) with yaw in radians."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def wrap_angle(angle: Array) -> Array:
    return np.asarray((angle + np.pi) % (2 * np.pi) - np.pi)


def direction(yaw: ArrayLike) -> Array:
    """Unit vectors (..., 2)."""
    return np.stack([np.cos(yaw), np.sin(yaw)], axis=-1)


def _last_axis(columns: list[Array]) -> Array:
    """As `np.stack`, whose checks take longer than most of the sums in this module."""
    stacked = np.empty((*columns[0].shape, len(columns)), columns[0].dtype)
    for index, column in enumerate(columns):
        stacked[..., index] = column
    return stacked


def _rotated(vectors: Array, angle: Array) -> Array:
    cos, sin, x, y = np.cos(angle), np.sin(angle), vectors[..., 0], vectors[..., 1]
    return _last_axis([cos * x - sin * y, sin * x + cos * y])


def to_local(points_or_poses: Array, origin: Array) -> Array:
    """World points (..., 2) or poses (..., 3), as seen from the pose `origin` (..., 3)."""
    xy = _rotated(points_or_poses[..., :2] - origin[..., :2], -origin[..., 2])
    if points_or_poses.shape[-1] == 2:
        return xy
    return np.concatenate([xy, points_or_poses[..., 2:] - origin[..., 2:]], axis=-1)


def to_world(points_or_poses: Array, origin: Array) -> Array:
    """The inverse of `to_local`."""
    xy = _rotated(points_or_poses[..., :2], origin[..., 2]) + origin[..., :2]
    if points_or_poses.shape[-1] == 2:
        return xy
    return np.concatenate([xy, points_or_poses[..., 2:] + origin[..., 2:]], axis=-1)


def shifted(poses: Array, ahead_m: ArrayLike = 0.0, left_m: ArrayLike = 0.0) -> Array:
    """Poses (..., 3) moved along their own axes."""
    return to_world(np.stack(np.broadcast_arrays(ahead_m, left_m, 0.0), axis=-1), poses)


def box_corners(centres: Array, sizes: Array) -> Array:
    """Corners (..., 4, 2) of boxes with poses (..., 3) and (length, width, ...).

    The order is front left, rear left, rear right, front right.
    """
    unit_box = np.array([[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]])
    return to_world(unit_box * sizes[..., None, :2], centres[..., None, :])


def interpolate(at: ArrayLike, knots: Array, values: Array, outside: float | None = None) -> Array:
    """Rows of `values` (K, D) at `at` (...). Beyond the knots: `outside`, or else the end rows."""
    columns = [np.interp(np.asarray(at), knots, column, outside, outside) for column in values.T]
    return _last_axis(columns)


def nearest(sorted_values: Array, at: ArrayLike) -> Array:
    """The index of the nearest of `sorted_values`, for each of `at`."""
    return np.asarray(np.searchsorted((sorted_values[1:] + sorted_values[:-1]) / 2, at))


class Polyline:
    """A line through points (K, 2), addressed by arc length."""

    def __init__(self, points: Array) -> None:
        steps_m = np.linalg.norm(np.diff(points, axis=0), axis=1)
        moved = steps_m > 1e-6
        self.points: Array = points[np.r_[True, moved]]
        self.arc_m: Array = np.r_[0.0, np.cumsum(steps_m[moved])]
        self.length_m = float(self.arc_m[-1])

    def points_at(self, arc_m: ArrayLike) -> Array:
        """Points (..., 2), NaN beyond either end."""
        return interpolate(arc_m, self.arc_m, self.points, outside=np.nan)

    def poses_at(self, arc_m: ArrayLike) -> Array:
        """Poses (..., 3) that head along the preceding metre, NaN beyond either end."""
        behind_m = np.maximum(np.asarray(arc_m) - 1.0, 0.0)
        behind, here = interpolate([behind_m, behind_m + 1.0], self.arc_m, self.points)
        points, chord = self.points_at(arc_m), here - behind
        yaw = np.where(np.isnan(points[..., 0]), np.nan, np.arctan2(chord[..., 1], chord[..., 0]))
        return np.concatenate([points, yaw[..., None]], axis=-1)

    def project(
        self, points: Array, between_m: tuple[float, float] = (0.0, np.inf)
    ) -> tuple[Array, Array]:
        """Arc length and signed distance (left is positive) of the points (N, 2) nearest on it.

        `between_m` narrows the search, for lines that come back to where they have been.
        """
        if len(self.points) == 1:
            return np.zeros(len(points)), np.linalg.norm(points - self.points, axis=1)
        first, last = np.searchsorted(self.arc_m, between_m)
        first = min(max(first - 1, 0), len(self.points) - 2)
        window = slice(first, max(last, first + 1) + 1)
        # As complex numbers, a division gives each point in each segment's own axes.
        vertices, arc_m = self.points[window] @ [1, 1j], self.arc_m[window]
        lengths_m = np.diff(arc_m)
        local = ((points @ [1, 1j])[:, None] - vertices[:-1]) / np.diff(vertices) * lengths_m
        along_m = np.clip(local.real, 0.0, lengths_m)
        distances_m = np.abs(local - along_m)
        best = np.arange(len(points)), distances_m.argmin(axis=1)
        return arc_m[best[1]] + along_m[best], np.copysign(distances_m[best], local.imag[best])
