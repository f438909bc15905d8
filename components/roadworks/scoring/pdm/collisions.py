"""Collisions that are the ego's fault, and near misses. Only a track's first contact counts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.areas import Areas
from roadworks.scoring.pdm.motion import Motion
from roadworks.scoring.pdm.scene import STEP_S, STEPS, Version
from roadworks.scoring.pdm.tracks import Tracks

_STANDING = 0.05  # m/s
_CREEPING = 0.005  # m/s, below which the ego is not projected ahead
_LOOK_AHEAD_STEPS = (0, 3, 6, 9)
_PROJECTED_STEPS = {"v1": STEPS, "v2": STEPS - _LOOK_AHEAD_STEPS[-1]}
_CONE = math.cos(math.radians(30))  # of "ahead" and of "behind"
_STATIC_COLLISION_SCORE = 0.5
_NEVER = -1

_Box = tuple[float, float, float, float, float, float]
"""Centre x and y, the heading's cosine and sine, half the length and half the width."""


class Collisions(NamedTuple):
    """Each (N,). A step is NaN where nothing happened."""

    no_collision: Array  # 1; 0.5 after hitting only static objects; else 0
    first_at_fault_step: Array
    first_ttc_step: Array  # from which keeping speed and heading would hit within a second


def find_collisions(
    motion: Motion, areas: Areas, traffic: Sequence[Tracks], version: Version
) -> Collisions:
    """`traffic` holds one `Tracks` for all rollouts, or one for each."""
    count = len(motion.speeds)
    found = Collisions(np.ones(count), np.full(count, np.nan), np.full(count, np.nan))
    for first, tracks in enumerate(traffic):
        last = count if len(traffic) == 1 else first + 1
        _search(motion, first, last, areas, tracks, _PROJECTED_STEPS[version], found)
    return found


@njit(cache=True, inline="always")
def _ego_box(motion: Motion, row: int, k: int, ahead_m: float, half_length_m: float) -> _Box:
    cos, sin = motion.headings[row, k, 0], motion.headings[row, k, 1]
    x, y = motion.centres[row, k, 0] + ahead_m * cos, motion.centres[row, k, 1] + ahead_m * sin
    return x, y, cos, sin, half_length_m, motion.half_width_m


@njit(cache=True, inline="always")
def _track_box(tracks: Tracks, track: int, k: int) -> _Box:
    x, y = tracks.centres[track, k, 0], tracks.centres[track, k, 1]
    cos, sin = tracks.headings[track, k, 0], tracks.headings[track, k, 1]
    return x, y, cos, sin, tracks.sizes[track, 0] / 2, tracks.sizes[track, 1] / 2


@njit(cache=True)
def _touch(one: _Box, other: _Box) -> bool:
    """Whether none of the four axes separates two boxes. An absent box is NaN, and fails."""
    x, y, cos, sin, length_m, width_m = one
    other_x, other_y, other_cos, other_sin, other_length_m, other_width_m = other
    dx, dy = other_x - x, other_y - y
    along = abs(cos * other_cos + sin * other_sin)
    across = abs(cos * other_sin - sin * other_cos)
    return (
        abs(dy * cos - dx * sin) <= width_m + other_length_m * across + other_width_m * along
        and abs(dx * cos + dy * sin) <= length_m + other_length_m * along + other_width_m * across
        and abs(dy * other_cos - dx * other_sin)
        <= other_width_m + length_m * across + width_m * along
        and abs(dx * other_cos + dy * other_sin)
        <= other_length_m + length_m * along + width_m * across
    )


@njit(cache=True, inline="always")
def _bearing(motion: Motion, row: int, k: int, box: _Box) -> float:
    """The cosine of the angle at which a box's centre is seen from the rear axle."""
    x, y, cos, sin, _, _ = _ego_box(motion, row, k, -motion.axle_to_centre_m, 0.0)
    dx, dy = box[0] - x, box[1] - y
    return (dx * cos + dy * sin) / max(math.hypot(dx, dy), 1e-12)


@njit(cache=True, inline="always")
def _astray(areas: Areas, row: int, k: int) -> bool:
    return bool(areas.multiple_lanes[row, k] or areas.off_road[row, k])


@njit(cache=True, inline="always")
def _at_fault_step(motion: Motion, row: int, areas: Areas, tracks: Tracks, track: int) -> int:
    for k in range(STEPS):
        box = _track_box(tracks, track, k)
        if not _touch(_ego_box(motion, row, k, 0.0, motion.half_length_m), box):
            continue
        if motion.speeds[row, k] <= _STANDING:
            return _NEVER
        if tracks.first_speeds[track] <= _STANDING:  # whatever it does later
            return k
        if _bearing(motion, row, k, box) < -_CONE:
            return _NEVER
        front_edge = _ego_box(motion, row, k, motion.half_length_m, 0.0)
        return k if _touch(front_edge, box) or _astray(areas, row, k) else _NEVER
    return _NEVER


@njit(cache=True, inline="always")
def _ttc_step(
    motion: Motion, row: int, areas: Areas, tracks: Tracks, track: int, steps: int
) -> int:
    for k in range(steps):
        if motion.speeds[row, k] < _CREEPING:
            continue
        for later in _LOOK_AHEAD_STEPS:
            box = _track_box(tracks, track, k + later)
            ahead_m = motion.speeds[row, k] * later * STEP_S
            if _touch(_ego_box(motion, row, k, ahead_m, motion.half_length_m), box):
                bearing = _bearing(motion, row, k, box)
                exposed = _astray(areas, row, k) or areas.axle_in_intersection[row, k]
                return k if bearing > _CONE or (exposed and bearing >= -_CONE) else _NEVER
    return _NEVER


@njit(cache=True)
def _swept_bounds(motion: Motion, row: int) -> tuple[float, float, float, float]:
    """Least x and y, and greatest, of the ego's centre with all its projections."""
    left, bottom, right, top = math.inf, math.inf, -math.inf, -math.inf
    for k in range(STEPS):
        for ahead_m in (0.0, motion.speeds[row, k] * _LOOK_AHEAD_STEPS[-1] * STEP_S):
            x, y = _ego_box(motion, row, k, ahead_m, 0.0)[:2]
            left, bottom, right, top = min(left, x), min(bottom, y), max(right, x), max(top, y)
    return left, bottom, right, top


@njit(cache=True)
def _search(
    motion: Motion,
    first: int,
    last: int,
    areas: Areas,
    tracks: Tracks,
    projected_steps: int,
    out: Collisions,
) -> None:
    reach_m = np.hypot(tracks.sizes[:, 0], tracks.sizes[:, 1]) / 2
    reach_m += math.hypot(motion.half_length_m, motion.half_width_m)
    for row in range(first, last):
        left, bottom, right, top = _swept_bounds(motion, row)
        for track in range(len(reach_m)):
            apart_x = max(tracks.bounds[track, 0] - right, left - tracks.bounds[track, 2])
            apart_y = max(tracks.bounds[track, 1] - top, bottom - tracks.bounds[track, 3])
            if max(apart_x, apart_y) > reach_m[track]:
                continue
            step = _at_fault_step(motion, row, areas, tracks, track)
            if step != _NEVER:
                score = _STATIC_COLLISION_SCORE if tracks.static[track] else 0.0
                out.no_collision[row] = min(out.no_collision[row], score)
                out.first_at_fault_step[row] = np.fmin(out.first_at_fault_step[row], step)
            step = _ttc_step(motion, row, areas, tracks, track, projected_steps)
            if step != _NEVER:
                out.first_ttc_step[row] = np.fmin(out.first_ttc_step[row], step)
