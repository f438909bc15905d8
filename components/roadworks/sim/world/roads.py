"""Two-lane roads: a trunk that may bend, and may end in a fork or a junction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.random import Generator

from roadworks.scene.geometry import Array, Polyline, direction, shifted
from roadworks.scene.road import Lane, Marking, RoadMap

LANE_WIDTH_M = 3.5
HALF_WIDTH_M = LANE_WIDTH_M + 0.6
EGO_START_M = 10.0
_LENGTH_M = 280.0
_WALKWAY_WIDTH_M = 2.5
_POINT_SPACING_M = 2.0


@dataclass(frozen=True)
class Road:
    """Poses (K, 3) along the line between the two lanes."""

    trunk: Array
    branches: Sequence[Array]
    two_way: bool
    junction: shapely.Polygon | None = None

    def lane_line(self, side: int, branch: int) -> Polyline:
        """The centre of the left (1) or right (-1) lane, along the trunk and then one branch."""
        poses = np.concatenate([self.trunk, self.branches[branch]]) if self.branches else self.trunk
        return Polyline(_beside(poses, side * LANE_WIDTH_M / 2))


def straight(rng: Generator, two_way: bool) -> Road:
    return Road(_course(_anywhere(rng), [(_LENGTH_M, 0.0)]), (), two_way)


def bend(rng: Generator, two_way: bool) -> Road:
    pieces = [(rng.uniform(20, 50), 0.0)]
    for _ in range(2):
        angle_rad = rng.choice([-1, 1]) * rng.uniform(0.5, 1.2)
        pieces += [(abs(angle_rad) * rng.uniform(35, 90), angle_rad), (rng.uniform(10, 40), 0.0)]
    rest_m = max(_LENGTH_M - sum(length_m for length_m, _ in pieces), 10.0)
    return Road(_course(_anywhere(rng), [*pieces, (rest_m, 0.0)]), (), two_way)


def fork(rng: Generator) -> Road:
    trunk = _course(_anywhere(rng), [(rng.uniform(45, 90), 0.0)])
    angles_rad = rng.uniform(0.25, 0.6, 2) * [1, -1]
    branches = [
        _course(trunk[-1], [(abs(angle) * rng.uniform(45, 80), angle), (200.0, 0.0)])
        for angle in angles_rad
    ]
    return Road(trunk, branches, two_way=False)


def junction(rng: Generator) -> Road:
    trunk = _course(_anywhere(rng), [(rng.uniform(45, 80), 0.0)])
    radius_m = rng.uniform(12, 16)

    def turn(start: Array, side: int, then_m: float) -> Array:
        return _course(start, [(radius_m * np.pi / 2, side * np.pi / 2), (then_m, 0.0)])

    branches = [
        turn(trunk[-1], 1, 190),
        _course(trunk[-1], [(220.0, 0.0)]),
        turn(trunk[-1], -1, 190),
    ]
    far_arm = shifted(trunk[-1], 2 * radius_m) + np.array([0, 0, np.pi])
    far_corners = [_ribbon(turn(far_arm, side, 1.0)) for side in (1, -1)]
    return Road(trunk, branches, two_way=True, junction=shapely.union_all(far_corners))


def road_map(road: Road, crosswalks: Sequence[shapely.Polygon]) -> RoadMap:
    courses = [road.trunk, *road.branches]
    ribbons = [_ribbon(course) for course in courses]
    # The growth closes the seams where one course ends and the next begins.
    surface = shapely.union_all(shapely.buffer([*ribbons, road.junction], 0.02, quad_segs=1))
    surface = shapely.Polygon(surface.exterior).simplify(0.03)
    dividers = [shapely.LineString(road.trunk[:, :2])]
    for index, branch in enumerate(road.branches, start=1):
        others = shapely.union_all([*ribbons[1:index], *ribbons[index + 1 :], road.junction])
        dividers += list(shapely.get_parts(shapely.LineString(branch[:, :2]).difference(others)))
    return RoadMap(
        lanes=[lane for index in range(len(courses)) for lane in _lanes(road, index)],
        areas=[surface],
        walkways=_walkways(surface, courses),
        crosswalks=crosswalks,
        edges=[shapely.get_coordinates(surface)],
        markings=[
            Marking(shapely.get_coordinates(line.simplify(0.03)), road.two_way, not road.two_way)
            for line in dividers
        ],
    )


def _lanes(road: Road, index: int) -> list[Lane]:
    """The two lanes of course `index`: the trunk is 0. Right lanes have even ids."""
    course = [road.trunk, *road.branches][index]
    right, middle, left = (_beside(course, side * LANE_WIDTH_M) for side in (-1, 0, 1))
    onward = range(2, 2 * len(road.branches) + 1, 2) if index == 0 else range(0)
    lanes = [Lane(2 * index, (middle + right) / 2, middle, right, tuple(onward))]
    centre = (left + middle) / 2
    if road.two_way:
        back = (1,) if index else ()
        return [*lanes, Lane(2 * index + 1, centre[::-1], middle[::-1], left[::-1], back)]
    return [*lanes, Lane(2 * index + 1, centre, left, middle, tuple(id + 1 for id in onward))]


def _walkways(surface: shapely.Polygon, courses: Sequence[Array]) -> list[shapely.Polygon]:
    rim = surface.buffer(_WALKWAY_WIDTH_M, join_style="mitre").difference(surface)
    # Cut open at the road's ends, since a 123D surface has no holes.
    ends = shapely.points(
        [courses[0][0, :2], *(course[-1, :2] for course in courses[1:] or courses)]
    )
    return list(
        shapely.get_parts(rim.difference(shapely.union_all(shapely.buffer(ends, 8.0, quad_segs=2))))
    )


def _anywhere(rng: Generator) -> Array:
    return rng.uniform([-500, -500, -np.pi], [500, 500, np.pi])


def _course(start: Array, pieces: Sequence[tuple[float, float]]) -> Array:
    """Poses along arcs, each given as its length in m and its change of heading in rad."""
    counts = [int(np.ceil(length_m / _POINT_SPACING_M)) for length_m, _ in pieces]
    steps_m, turns = (np.array(pieces) / np.array(counts)[:, None]).repeat(counts, axis=0).T
    yaws = start[2] + np.cumsum(turns) - turns / 2
    motion = np.column_stack([steps_m[:, None] * direction(yaws), turns])
    return np.asarray(start + np.cumsum(np.r_[np.zeros((1, 3)), motion], axis=0))


def _beside(course: Array, left_m: float) -> Array:
    return shifted(course, left_m=left_m)[:, :2]


def _ribbon(course: Array) -> shapely.Polygon:
    left, right = _beside(course, HALF_WIDTH_M), _beside(course, -HALF_WIDTH_M)
    return shapely.Polygon(np.concatenate([left, right[::-1]]))
