"""A vector map, flattened onto the ground. Lines are (K, 2) arrays in the world frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from roadworks.scene.geometry import Array

_SEAM_M = 0.05


@dataclass(frozen=True)
class Lane:
    id: int | str
    centre: Array
    left: Array
    right: Array
    successors: tuple[int | str, ...] = ()
    group: int | str | None = None
    """Shared by lanes that run side by side in one direction, if the map says so."""
    speed_limit: float | None = None  # m/s
    bicycles_only: bool = False

    @property
    def outline(self) -> shapely.Polygon:
        return shapely.Polygon(np.concatenate([self.left, self.right[::-1]]))


@dataclass(frozen=True)
class Marking:
    line: Array
    yellow: bool
    dashed: bool


@dataclass(frozen=True)
class RoadMap:
    lanes: Sequence[Lane]
    areas: Sequence[shapely.Polygon] = ()
    """Drivable ground, beside or under the lanes."""
    walkways: Sequence[shapely.Polygon] = ()
    crosswalks: Sequence[shapely.Polygon] = ()
    edges: Sequence[Array] = ()
    markings: Sequence[Marking] = ()
    intersections: Sequence[shapely.Polygon] = ()
    """Those of `areas` that the map marks as such. Many maps mark none."""
    car_parks: Sequence[shapely.Polygon] = ()

    @cached_property
    def lane_surface(self) -> shapely.Geometry:
        return merged([lane.outline for lane in self.lanes])

    @cached_property
    def surface(self) -> shapely.Geometry:
        return merged([self.lane_surface, *self.areas])


def merged(polygons: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """The union of map polygons, which are often invalid and seldom meet exactly."""
    valid = shapely.make_valid(np.array(polygons, dtype=object), method="structure")
    grown = shapely.buffer(shapely.simplify(valid, _SEAM_M / 2), _SEAM_M, join_style="mitre")
    return shapely.union_all(grown).buffer(-_SEAM_M, join_style="mitre")
