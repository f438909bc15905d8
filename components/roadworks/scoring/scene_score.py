"""AlpaSim's rule for scoring a rollout: 0 for a fault, or else progress along the recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from roadworks.scene.drive import Boxes, Drive
from roadworks.scene.geometry import Array, Polyline
from roadworks.scene.road import RoadMap
from roadworks.scoring.contacts import footprints, within_reach

Failure = Literal["collision_at_fault", "offroad", "left_corridor_laterally"]
Contact = Literal["front", "lateral", "rear"]

_CORRIDOR_M = 4.0
_SHORTEST_PATH_M = 5.0
_ENOUGH_PROGRESS = 0.8
_SHRINK, _CORNER_SHARE = 0.98, 0.25
_ON_EDGE_M = 1e-3
_RAY_M, _RAY_BASE_M = 1000.0, 1.0


@dataclass(frozen=True)
class SceneScore:
    score: float  # 0 to 1
    failure: Failure | None
    progress: float  # as a share of the recording's; NaN if that hardly moved
    distance_m: float
    last_step: int


def score_scene(
    drive: Drive,
    times_s: Array,
    poses: Array,
    first_step: int,
    boxes: Sequence[Boxes | None] | None = None,
) -> SceneScore:
    """`poses` (T, 3) are the rear axle's at `times_s`, or at the first of them if it ended early.

    Those before `first_step` were replayed. `boxes`, one for each pose, replace the recording's.
    """
    if boxes is None:
        boxes = [drive.traffic.at(time_s) for time_s in times_s]
    centres, size = drive.vehicle.centres(poses), drive.vehicle.size
    recorded = Polyline(drive.vehicle.centres(drive.poses_at(times_s))[:, :2])
    arcs_m, offsets_m = recorded.project(centres[:, :2])
    offroad = _offroad(drive.road, footprints(centres, size))
    for step in range(first_step, len(poses)):
        contact = contact_with(centres[step], size, boxes[step])
        if contact or offroad[step] or abs(offsets_m[step]) >= _CORRIDOR_M:
            break

    failure: Failure | None = None
    if contact in ("front", "lateral"):
        failure = "collision_at_fault"
    elif offroad[step]:
        failure = "offroad"
    elif abs(_with_ray(recorded).project(centres[None, step, :2])[1][0]) >= _CORRIDOR_M:
        failure = "left_corridor_laterally"
    moved = recorded.length_m >= _SHORTEST_PATH_M
    progress = float(arcs_m[step] / recorded.length_m) if moved else np.nan
    score = min(progress / _ENOUGH_PROGRESS, 1.0) if moved else 1.0
    distance_m = Polyline(centres[first_step - 1 : step + 1, :2]).length_m
    return SceneScore(0.0 if failure else score, failure, progress, distance_m, step)


def contact_with(centre: Array, size: Array, boxes: Boxes | None) -> Contact | None:
    """Where the ego is touched. Of several contacts at once, the last examined counts."""
    if not boxes or not (near := within_reach(centre, size, boxes)):
        return None
    ego, others = _rounded(np.zeros(3), size), _rounded(near.poses, near.sizes)
    touching = others[shapely.intersects(ego, others)]
    if len(touching) == 0:
        return None
    rear_m, _, front_m, _ = shapely.bounds(shapely.intersection(ego, touching[-1]))
    bumpers_from_m = _SHRINK * (size[0] / 2 - _CORNER_SHARE * size[:2].min())
    if front_m >= bumpers_from_m:
        return "front"
    return "rear" if rear_m <= -bumpers_from_m else "lateral"


def _rounded(centres: Array, sizes: Array) -> Array:
    sizes = _SHRINK * sizes[..., :2]
    radii_m = _CORNER_SHARE * sizes.min(axis=-1)
    return np.asarray(shapely.buffer(footprints(centres, sizes - 2 * radii_m[..., None]), radii_m))


def _offroad(road: RoadMap | None, boxes: Array) -> Array:
    if road is None:
        return np.zeros(len(boxes), bool)
    shapely.prepare(road.lane_surface)
    off_lanes = ~shapely.covers(road.lane_surface, boxes)
    if road.edges:
        edges = shapely.MultiLineString(list(road.edges))
        shapely.prepare(edges)
        return np.asarray(off_lanes & shapely.dwithin(edges, boxes, _ON_EDGE_M))
    if road.areas:
        return np.asarray(off_lanes & ~shapely.covers(road.surface, boxes))
    return np.zeros(len(boxes), bool)


def _with_ray(path: Polyline) -> Polyline:
    """The path, continued straight on: driving farther than the recording is no fault."""
    chords = path.points[-1] - path.points
    long_enough = chords[np.hypot(*chords.T) >= _RAY_BASE_M]
    if len(long_enough) == 0:
        return path
    far = path.points[-1] + _RAY_M * long_enough[-1] / np.hypot(*long_enough[-1])
    return Polyline(np.vstack([path.points, far]))
