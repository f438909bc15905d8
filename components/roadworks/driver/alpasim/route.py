"""AlpaSim's route as a line on which target points lie where they lay in training.

AlpaSim takes 20 points over the 80 m ahead of the ego's place on the route. The challenge drops
those before 40 m and pads with NaN. No message says so, and the first one left is at 42.1 m.
"""

import numpy as np
from scipy.interpolate import make_interp_spline

from roadworks.scene.geometry import Array, Polyline, to_world

_POINTS, _SPACING_M, _DROPPED_BY_CHALLENGE = 20, 80 / 19, 10
_BESIDE_EGO_M = 6.0
# Just past 40 m at the near end, and past 80 m at the far end whatever the rounding.
_BEFORE_FIRST_M, _AFTER_LAST_M = 2.6, 0.5
_SAMPLES = 400


def read_route(waypoints: Array, pose: Array) -> tuple[Polyline, float]:
    """The line through `waypoints` (N, 2), as seen from `pose`, and the ego's progress on it.

    The progress is negative where the line begins ahead of the ego.
    """
    known = waypoints[np.logical_and.accumulate(np.isfinite(waypoints).all(axis=1))]
    if len(known) == 0 or (chords := Polyline(known)).length_m == 0:
        return Polyline(pose[None, :2]), 0.0
    # A curve, since chords cut corners and would come out short of 80 m.
    curve = make_interp_spline(chords.arc_m, chords.points, k=min(2, len(chords.points) - 1))
    before = curve(np.linspace(-_BEFORE_FIRST_M, 0.0, _SAMPLES // 20))
    onward = curve(np.linspace(0.0, chords.length_m + _AFTER_LAST_M, _SAMPLES))
    line = Polyline(to_world(np.r_[before, onward], pose))
    return line, Polyline(before).length_m - _dropped_m(chords.points)


def _dropped_m(points: Array) -> float:
    """How far along the route the first of `points` (N, 2), in the ego frame, lies."""
    # After a U-turn a trimmed route also begins beside the ego, but it leads backwards.
    if np.linalg.norm(points[0]) < _BESIDE_EGO_M and points[1, 0] > points[0, 0]:
        return 0.0
    return float(np.clip(_POINTS - len(points), 0, _DROPPED_BY_CHALLENGE) * _SPACING_M)
