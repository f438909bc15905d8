"""From a route, which is a row of blocks, to its lanes and one centreline through them."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import compress, count

import numpy as np
import shapely

from roadworks.errors import UsageError
from roadworks.scene.drive import Vehicle
from roadworks.scene.geometry import Array, wrap_angle
from roadworks.scoring.pdm.path import LanePath
from roadworks.scoring.pdm.scene import LaneId, MapLane, outlines

_BLOCKS_AHEAD = 30
_ONWARD_HEADING_M = 10.0


def lay_route(
    lanes: Mapping[LaneId, MapLane], blocks: Sequence[LaneId], pose: Array, vehicle: Vehicle
) -> tuple[list[LaneId], LanePath]:
    """Every lane of the blocks, and the centreline for an ego with its rear axle at `pose`."""
    blocks = list(dict.fromkeys(blocks))
    on_route = {lane.id: lane for block in blocks for lane in lanes.values() if lane.block == block}
    if not on_route:
        raise UsageError("No block of the route is on the map.")
    start = starting_lane(list(on_route.values()), pose, vehicle)
    goal = blocks[blocks.index(start.block) :][:_BLOCKS_AHEAD][-1]
    return list(on_route), joined(_shortest_way(start, goal, on_route))


def starting_lane(lanes: Sequence[MapLane], pose: Array, vehicle: Vehicle) -> MapLane:
    """The best aligned of those under the rear axle, else one under the centre or the nearest."""

    def misalignment(lane: MapLane) -> float:
        nearest = np.linalg.norm(lane.path.points - pose[:2], axis=1).argmin()
        return float(abs(wrap_angle(lane.path.poses[nearest, 2] - pose[2])))

    shapes, centre = [lane.outline for lane in lanes], vehicle.centres(pose)
    if (under_axle := shapely.intersects_xy(shapes, *pose[:2])).any():
        return min(compress(lanes, under_axle), key=misalignment)
    if (under_centre := shapely.contains_xy(shapes, *centre[:2])).any():
        return lanes[int(under_centre.argmax())]
    return lanes[int(shapely.distance(shapes, outlines(centre, vehicle.size)).argmin())]


def straight_on(start: MapLane, lanes: Mapping[LaneId, MapLane], length_m: float) -> list[MapLane]:
    """`start` and its straightest successors, for `length_m` more or as far as the map goes."""
    way = {start.id: start}
    while length_m > 0:
        onward = [lanes[id] for id in start.successors if id in lanes and id not in way]
        if not onward:
            break
        yaws = np.array([lane.path.poses_at(_ONWARD_HEADING_M)[2] for lane in onward])
        start = onward[int(np.abs(wrap_angle(yaws - start.path.poses[-1, 2])).argmin())]
        way[start.id] = start
        length_m -= start.path.length_m
    return list(way.values())


def joined(way: Sequence[MapLane]) -> LanePath:
    return LanePath(np.concatenate([lane.path.poses for lane in way]))


def _shortest_way(start: MapLane, goal: LaneId, lanes: Mapping[LaneId, MapLane]) -> list[MapLane]:
    """To the block `goal` without changing lanes, or else the way with the most lanes."""
    order = count()
    queue, seen, deepest = [(0.0, next(order), [start])], {start.id}, [start]
    while queue:
        length_m, _, way = heapq.heappop(queue)
        if way[-1].block == goal:
            return way
        deepest = max(deepest, way, key=len)
        # A lane costs the same from any side, so the first way to reach it is the shortest.
        for id in way[-1].successors:
            if id in lanes and id not in seen:
                seen.add(id)
                further_m = length_m + lanes[id].path.length_m
                heapq.heappush(queue, (further_m, next(order), [*way, lanes[id]]))
    return deepest
