"""Turns any `RoadMap` into a `LaneMap`, and infers from its geometry what it does not say."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roadworks.scene.geometry import Polyline
from roadworks.scene.road import Lane, RoadMap, merged
from roadworks.scoring.pdm.path import LanePath
from roadworks.scoring.pdm.scene import LaneId, LaneMap, MapLane

_POINT_SPACING_M = 1.0
_NEIGHBOUR_GAP_M = 0.5
_SHARED_BORDER = 0.5  # of the shorter of two neighbours
_LEAST_OVERLAP_M = 1.0  # narrower overlaps of lanes are sloppy mapping


def lane_map_of(road: RoadMap) -> LaneMap:
    lanes = [lane for lane in road.lanes if not lane.bicycles_only and _length_m(lane) > 0]
    outlines = [lane.outline for lane in lanes]
    return LaneMap(
        lanes={
            lane.id: MapLane(
                lane.id, block, outline, _path(lane), lane.successors, lane.speed_limit
            )
            for lane, block, outline in zip(lanes, _blocks(lanes), outlines, strict=True)
        },
        drivable=[*shapely.get_parts(road.surface), *road.car_parks],
        intersections=road.intersections or _junctions(outlines, road.surface),
    )


def _length_m(lane: Lane) -> float:
    return Polyline(lane.centre).length_m


def _path(lane: Lane) -> LanePath:
    """Evenly sampled: headings are interpolated between points, however far apart they are."""
    line = Polyline(lane.centre)
    count = int(np.ceil(line.length_m / _POINT_SPACING_M)) + 1
    return LanePath.through(line.points_at(np.linspace(0, line.length_m, max(count, 3))))


def _blocks(lanes: Sequence[Lane]) -> list[LaneId]:
    """The map's lane groups, or else lanes whose left border is the right one of another."""
    if any(lane.group is not None for lane in lanes) or not lanes:
        return [f"lane {lane.id}" if lane.group is None else lane.group for lane in lanes]
    lefts = np.array([shapely.LineString(lane.left) for lane in lanes])
    rights = np.array([shapely.LineString(lane.right) for lane in lanes])
    beside = shapely.buffer(lefts, _NEIGHBOUR_GAP_M, cap_style="flat")
    one, other = shapely.STRtree(rights).query(beside, predicate="intersects")
    shared_m = shapely.length(shapely.intersection(beside[one], rights[other]))
    shorter_m = np.minimum(shapely.length(lefts[one]), shapely.length(rights[other]))
    linked = shared_m > _SHARED_BORDER * shorter_m
    links = coo_array((shared_m[linked], (one[linked], other[linked])), shape=(len(lanes),) * 2)
    return [int(block) for block in connected_components(links, directed=False)[1]]


def _junctions(
    outlines: Sequence[shapely.Polygon], surface: shapely.Geometry
) -> list[shapely.Polygon]:
    """The road around each patch of lanes that cross, fork or merge."""
    shapes = shapely.make_valid(np.array(outlines, dtype=object), method="structure")
    one, other = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    overlaps = shapely.intersection(shapes[one[one < other]], shapes[other[one < other]])
    wide = overlaps[~shapely.is_empty(shapely.buffer(overlaps, -_LEAST_OVERLAP_M / 2))]
    hulls = shapely.convex_hull(shapely.get_parts(merged(list(wide))))
    parts = shapely.get_parts(shapely.intersection(hulls, surface))
    return list(parts[shapely.area(parts) > 0])
