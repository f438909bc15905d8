"""Converts between py123d's map objects and a `RoadMap`."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import shapely
from py123d import datatypes
from py123d.api import MapAPI
from py123d.datatypes import LaneType, MapLayer, RoadEdgeType, RoadLineType
from py123d.geometry import Polyline3D
from scipy.spatial import KDTree

from roadworks.logs.catalog import UnusableLog
from roadworks.scene.geometry import Array
from roadworks.scene.road import Lane, Marking, RoadMap

OTHER_LEVEL_M = 3.0
"""What lies this far above or below the ego is on a bridge, or under one."""

_REACH_M = 100.0
_LARGEST_M = 1e5
_AREAS = (MapLayer.INTERSECTION, MapLayer.GENERIC_DRIVABLE)
_LINES = (MapLayer.ROAD_EDGE, MapLayer.ROAD_LINE)
_LAYERS = (MapLayer.LANE, *_AREAS, MapLayer.CARPARK, MapLayer.WALKWAY, MapLayer.CROSSWALK, *_LINES)


def read_road(api: MapAPI | None, ground_xyz: Array) -> RoadMap | None:
    """The part of a map around the ego's path (T, 3), on the ego's level."""
    if api is None:
        return None
    surroundings = shapely.LineString(ground_xyz[:, :2]).simplify(5.0).buffer(_REACH_M, quad_segs=2)
    found: dict[MapLayer, Any] = api.query(surroundings, list(_LAYERS), predicate="intersects")
    path = KDTree(ground_xyz[:, :2]) if api.map_metadata.map_has_z else None

    def on_level(outline: Array) -> bool:
        if path is None:
            return True
        distances_m, rows = path.query(outline[:, :2])
        # Only where it passes the ego: further off, a hill would look like another level.
        near = distances_m <= distances_m.min() + OTHER_LEVEL_M
        return bool(np.abs(outline[near, 2] - ground_xyz[rows[near], 2]).min() < OTHER_LEVEL_M)

    def objects(*layers: MapLayer) -> list[Any]:
        return [
            item
            for layer in layers
            for item in found[layer]
            if on_level((item.polyline_3d if layer in _LINES else item.outline_3d).array)
        ]

    def polygons(*layers: MapLayer) -> list[shapely.Polygon]:
        return [_polygon(area) for area in objects(*layers)]

    road = RoadMap(
        lanes=[_lane(lane) for lane in objects(MapLayer.LANE)],
        areas=polygons(*_AREAS),
        walkways=polygons(MapLayer.WALKWAY),
        crosswalks=polygons(MapLayer.CROSSWALK),
        intersections=polygons(MapLayer.INTERSECTION),
        car_parks=polygons(MapLayer.CARPARK),
        edges=[_flat(edge.polyline) for edge in objects(MapLayer.ROAD_EDGE)],
        markings=[
            Marking(_flat(line.polyline), yellow="YELLOW" in kind, dashed="SOLID" not in kind)
            for line in objects(MapLayer.ROAD_LINE)
            if (kind := line.road_line_type.name) != "NONE"
        ],
    )
    return road if road.lanes or road.areas else None


def map_objects(road: RoadMap) -> Iterator[Any]:
    """A map as py123d's writer takes it."""
    ids = count()
    for lane in road.lanes:
        yield datatypes.Lane(
            lane.id,
            LaneType.SURFACE_STREET,
            left_boundary=_on_ground(lane.left),
            right_boundary=_on_ground(lane.right),
            centerline=_on_ground(lane.centre),
            speed_limit_mps=lane.speed_limit,
            predecessor_ids=[other.id for other in road.lanes if lane.id in other.successors],
            successor_ids=list(lane.successors),
        )
    for kind, areas in [
        (datatypes.GenericDrivable, road.areas),
        (datatypes.Walkway, road.walkways),
        (datatypes.Crosswalk, road.crosswalks),
    ]:
        for area in areas:
            yield kind(next(ids), _on_ground(shapely.get_coordinates(area.exterior)))
    for edge in road.edges:
        yield datatypes.RoadEdge(next(ids), RoadEdgeType.ROAD_EDGE_BOUNDARY, _on_ground(edge))
    for marking in road.markings:
        style, colour = (
            "DASHED" if marking.dashed else "SOLID",
            "YELLOW" if marking.yellow else "WHITE",
        )
        yield datatypes.RoadLine(
            next(ids), RoadLineType[f"{style}_{colour}"], _on_ground(marking.line)
        )


def _lane(lane: Any) -> Lane:
    limit = lane.speed_limit_mps
    return Lane(
        lane.object_id,
        centre=_flat(lane.centerline),
        left=_flat(lane.left_boundary),
        right=_flat(lane.right_boundary),
        successors=tuple(lane.successor_ids),
        group=lane.lane_group_id,
        speed_limit=float(limit) if limit is not None and limit > 0 else None,
        bicycles_only=lane.lane_type == LaneType.BIKE_LANE,
    )


def _polygon(area: Any) -> shapely.Polygon:
    _require_drawable(shapely.get_coordinates(area.shapely_polygon))
    return area.shapely_polygon


def _flat(line: Any) -> Array:
    _require_drawable(points := line.array[:, :2])
    return np.asarray(points)


def _require_drawable(points: Array) -> None:
    if not (np.ptp(points, axis=0) < _LARGEST_M).all():
        raise UnusableLog("impossible map coordinates")


def _on_ground(points: Array) -> Polyline3D:
    return Polyline3D.from_array(np.column_stack([points, np.zeros(len(points))]))
