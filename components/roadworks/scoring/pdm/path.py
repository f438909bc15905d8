"""A lane's centre as NAVSIM sees it: poses with headings of their own, addressed by arc length."""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from roadworks.scene.geometry import Array, interpolate


class LanePath:
    """Unlike a `Polyline`, it keeps repeated points: the heading jumps there, where lanes join."""

    def __init__(self, poses: Array) -> None:
        self.points: Array = np.ascontiguousarray(poses[:, :2], dtype=float)
        self.poses: Array = np.column_stack([self.points, np.unwrap(poses[:, 2])])
        self.arc_m: Array = np.r_[0.0, np.cumsum(np.hypot(*np.diff(self.points, axis=0).T))]
        self.length_m = float(self.arc_m[-1])

    @classmethod
    def through(cls, points: Array) -> "LanePath":
        """From points (K, 2), each of which heads for the next."""
        steps = np.diff(points, axis=0)
        yaws = np.arctan2(steps[:, 1], steps[:, 0])
        return cls(np.column_stack([points, np.r_[yaws, yaws[-1]]]))

    def poses_at(self, arc_m: ArrayLike) -> Array:
        """Poses (..., 3), which wait at either end."""
        return interpolate(arc_m, self.arc_m, self.poses)

    def between(self, start_m: float, end_m: float) -> Array:
        """The points (K, 2) of a stretch. One that starts past the end is the last segment."""
        if start_m >= self.length_m:
            return self.points[-2:]
        ends = interpolate([start_m, end_m], self.arc_m, self.points)
        inside = (self.arc_m > max(start_m, 0.0)) & (self.arc_m < min(end_m, self.length_m))
        return np.concatenate([ends[:1], self.points[inside], ends[1:]])

    def project(self, points: Array) -> tuple[Array, Array]:
        """Arc length of, and distance to, the nearest place on the path, for points (..., 2)."""
        flat = np.ascontiguousarray(points, dtype=float).reshape(-1, 2)
        arc_m, distance_m = _project(flat, self.points, self.arc_m)
        return arc_m.reshape(points.shape[:-1]), distance_m.reshape(points.shape[:-1])


@njit(cache=True, inline="always")
def _onto_segment(x: float, y: float, vertices: Array, segment: int) -> tuple[float, float]:
    """How far along a segment the nearest place is, from 0 to 1, and the distance to it."""
    x, y = x - vertices[segment, 0], y - vertices[segment, 1]
    dx = vertices[segment + 1, 0] - vertices[segment, 0]
    dy = vertices[segment + 1, 1] - vertices[segment, 1]
    squared = dx * dx + dy * dy
    share = min(max((x * dx + y * dy) / squared, 0.0), 1.0) if squared > 0 else 0.0
    return share, math.sqrt((x - share * dx) ** 2 + (y - share * dy) ** 2)


@njit(cache=True)
def _project(points: Array, vertices: Array, arc_m: Array) -> tuple[Array, Array]:
    along_m, distance_m = np.empty(len(points)), np.empty(len(points))
    segments, best = len(vertices) - 1, 0
    longest_m = max(np.diff(arc_m).max(), 1e-9)
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        # Consecutive points lie close together, so the last answer is a tight first bound.
        best_share, best_m = _onto_segment(x, y, vertices, best)
        segment = 0
        while segment < segments:
            share, here_m = _onto_segment(x, y, vertices, segment)
            if here_m < best_m or (here_m == best_m and segment < best):
                best, best_share, best_m = segment, share, here_m
            # The path cannot come closer faster than it runs.
            segment += max(1, int(min((here_m - best_m) / longest_m, segments)))
        along_m[row] = arc_m[best] + best_share * (arc_m[best + 1] - arc_m[best])
        distance_m[row] = best_m
    return along_m, distance_m
