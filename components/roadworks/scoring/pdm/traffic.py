"""Vehicles that follow their lanes by IDM, and yield to the ego and to each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import shapely

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes
from roadworks.scene.geometry import Array, wrap_angle
from roadworks.scoring.pdm.idm import Idm
from roadworks.scoring.pdm.path import LanePath
from roadworks.scoring.pdm.route import joined, straight_on
from roadworks.scoring.pdm.scene import RANGE_M, STEP_S, LaneMap, MapLane, outlines

SNAP_REACH_M = 3.0
"""A vehicle further than this from the centre of its lane is not driven."""

_IDM = Idm(acceleration=1.0, braking=2.0, exponent=4)
_DEFAULT_LIMIT = 10.0  # m/s
_HEADING_CHORD_M = 0.5
_WAY_AHEAD_M = 500.0


@dataclass(frozen=True)
class Snap:
    """The place on the centre of a lane that is nearest to a vehicle."""

    lane: MapLane
    arc_m: float
    distance_m: float
    pose: Array  # (3,)


@dataclass(frozen=True)
class _Body:
    """Whatever a vehicle may have to follow."""

    shape: shapely.Geometry
    pose: Array  # (3,) of the centre
    speed: float  # m/s


@dataclass(frozen=True)
class _Car(_Body):
    row: int  # among the boxes that the traffic started from
    path: LanePath
    arc_m: float
    wanted_speed: float


@dataclass(frozen=True)
class IdmTraffic:
    """The driven vehicles at one step. It never changes, so one start serves many futures."""

    _start: Boxes
    _cars: Sequence[_Car]
    _ego_size: Array
    _range_m: float

    @classmethod
    def start(
        cls,
        lane_map: LaneMap,
        boxes: Boxes,
        ego_centre: Array,
        ego_size: Array,
        *,
        as_navsim: bool = False,
    ) -> "IdmTraffic":
        """Takes over each vehicle that can be put on a lane's centre without touching another.

        Vehicles drive straight on as far as the map goes. With `as_navsim` they keep NAVSIM's
        habits instead: they stop at the end of their first lane, vanish 100 m from the ego, take
        the previous vehicle's limit where their lane has none, and compare headings unwrapped.
        """
        cars, taken, limit = [], [outlines(ego_centre, ego_size)], _DEFAULT_LIMIT
        for row in np.flatnonzero(boxes.classes == BoxClass.VEHICLE):
            snap = snap_to_lane(lane_map, boxes.poses[row], as_navsim=as_navsim)
            if snap is None or snap.distance_m > SNAP_REACH_M:
                continue
            shape = outlines(snap.pose, boxes.sizes[row])
            if shapely.intersects(shape, taken).any():
                continue
            taken.append(shape)
            limit = snap.lane.speed_limit or (limit if as_navsim else _DEFAULT_LIMIT)
            if as_navsim:
                path = _without_last_point(snap.lane.path)
            else:
                path = joined(straight_on(snap.lane, lane_map.lanes, _WAY_AHEAD_M))
            pose, speed = path.poses_at(snap.arc_m), float(np.nan_to_num(boxes.speeds[row]))
            cars.append(_Car(shape, pose, speed, int(row), path, snap.arc_m, limit))
        return cls(boxes, cars, ego_size, RANGE_M if as_navsim else math.inf)

    @property
    def boxes(self) -> Boxes:
        """The driven vehicles, with the tracks that they started with."""
        return replace(
            self._start[np.array([car.row for car in self._cars], dtype=int)],
            poses=np.array([car.pose for car in self._cars]).reshape(-1, 3),
            speeds=np.array([car.speed for car in self._cars]),
        )

    def step(
        self, ego_centre: Array, ego_speed: float, others: Boxes | None = None
    ) -> "IdmTraffic":
        """The traffic 0.1 s later. It yields to the ego at its pose (3,), and to `others`."""
        cars = [
            car for car in self._cars if math.dist(car.pose[:2], ego_centre[:2]) <= self._range_m
        ]
        bodies: list[_Body] = [
            *cars,
            _Body(outlines(ego_centre, self._ego_size), ego_centre, ego_speed),
        ]
        if others is not None:
            speeds = np.nan_to_num(others.speeds)
            bodies += map(_Body, outlines(others.poses, others.sizes), others.poses, speeds)
        shapes = np.array([body.shape for body in bodies], dtype=object)
        # One after another: each sees those before it where they have just moved to.
        for index, car in enumerate(cars):
            shapes[index] = None
            bodies[index] = cars[index] = _driven(car, self._start.sizes[car.row], bodies, shapes)
            shapes[index] = cars[index].shape
        return replace(self, _cars=cars)


def snap_to_lane(lane_map: LaneMap, pose: Array, *, as_navsim: bool) -> Snap | None:
    """To the best aligned lane under a centre pose (3,), or else to such a connector."""
    lanes = list(lane_map.lanes.values())
    holds = shapely.contains_xy([lane.outline for lane in lanes], *pose[:2])
    under = list(compress(lanes, holds))
    chosen = [lane for lane in under if not lane.connector]
    if not chosen and in_intersection(lane_map, pose):
        chosen = under

    def misalignment(snap: Snap) -> float:
        if as_navsim:
            return float(abs(snap.pose[2] - wrap_angle(pose[2])))
        return float(abs(wrap_angle(snap.pose[2] - pose[2])))

    return min((_snap(lane, pose) for lane in chosen), key=misalignment, default=None)


def in_intersection(lane_map: LaneMap, pose: Array) -> bool:
    return any(shapely.contains_xy(area, *pose[:2]) for area in lane_map.intersections)


def _snap(lane: MapLane, pose: Array) -> Snap:
    arc_m, distance_m = map(float, lane.path.project(pose[:2]))
    chord_m = arc_m if arc_m < lane.path.length_m else arc_m - _HEADING_CHORD_M
    here, tail, tip = lane.path.poses_at([arc_m, chord_m, chord_m + _HEADING_CHORD_M])[:, :2]
    yaw = math.atan2(tip[1] - tail[1], tip[0] - tail[0])
    return Snap(lane, arc_m, distance_m, np.array([*here, yaw]))


def _without_last_point(path: LanePath) -> LanePath:
    """nuPlan loses it when it removes repeated points."""
    poses = path.poses[:-1][~np.isclose(np.diff(path.arc_m), 0.0)]
    return LanePath(poses) if len(poses) > 1 else path


def _driven(car: _Car, size: Array, bodies: Sequence[_Body], shapes: Array) -> _Car:
    """The car one step later. `shapes` are those of `bodies`, with None for its own."""
    length_m, width_m = size[:2]
    way_ahead = _ribbon(car.path, car.arc_m, math.inf, width_m)
    in_the_way = np.flatnonzero(shapely.intersects(way_ahead, shapes))
    if len(in_the_way):
        gaps_m = shapely.distance(car.shape, shapes[in_the_way])
        gap_m, leader = gaps_m.min(), bodies[in_the_way[gaps_m.argmin()]]
        leader_speed = leader.speed * math.cos(leader.pose[2] - car.pose[2])
    else:
        gap_m, leader_speed = car.path.length_m - car.arc_m - length_m / 2, 0.0

    arc_m = car.arc_m + STEP_S * car.speed
    speed = max(_IDM.next_speed(car.speed, car.wanted_speed, gap_m, leader_speed), 0.0)
    pose = car.path.poses_at(arc_m)
    # Others keep clear not only of its box, but of the road that it is about to cover.
    claimed_to_m = arc_m + length_m / 2 + speed * _IDM.headway_s
    claimed = _ribbon(car.path, arc_m - length_m / 2, claimed_to_m, width_m)
    shape = shapely.union(claimed, outlines(pose, size))
    return replace(car, shape=shape, pose=pose, speed=speed, arc_m=arc_m)


def _ribbon(path: LanePath, start_m: float, end_m: float, width_m: float) -> shapely.Geometry:
    return shapely.linestrings(path.between(start_m, end_m)).buffer(width_m / 2, cap_style="flat")
