"""Where on the map the ego is at each step.

A point on a polygon's boundary is outside it, and polygons count one by one, not as a union.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit

from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.motion import Motion
from roadworks.scoring.pdm.scene import PdmScene

_DRIVABLE, _INTERSECTION, _LANE, _ROUTE = 1, 2, 4, 8
_BAND_M = 1.0
_CORNERS = ((1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0))


class Areas(NamedTuple):
    """Flags (N, 41)."""

    off_road: Array  # a corner is off the drivable ground
    multiple_lanes: Array  # the corners are in several lanes, and no lane holds them all
    off_route: Array  # the centre is in no lane of the route
    centre_in_intersection: Array
    axle_in_intersection: Array


class AreaIndex(NamedTuple):
    """The map's polygons, cut into horizontal bands. A piece is one polygon within one band.

    A ray along x stays within its band, so a point is tested against a handful of edges.
    """

    kinds: Array  # (polygons,) bit sets
    bottom_m: float
    first_piece: Array  # (bands + 1,)
    polygon: Array  # (pieces,)
    spans_m: Array  # (pieces, 2): least and greatest x
    first_edge: Array  # (pieces + 1,)
    edges: Array  # (E, 4): x and y of both ends


def index_areas(scene: PdmScene) -> AreaIndex:
    on_route = set(scene.route_lanes)
    polygons, kinds = zip(
        *((polygon, _DRIVABLE) for polygon in scene.map.drivable),
        *((polygon, _DRIVABLE | _INTERSECTION) for polygon in scene.map.intersections),
        *(
            (lane.outline, _LANE | _ROUTE if lane.id in on_route else _LANE)
            for lane in scene.map.lanes.values()
        ),
        strict=True,
    )
    edges, owners = _edges(polygons)
    bottom_m = float(edges[:, 1].min())
    low, high = np.sort((edges[:, 1::2] - bottom_m) / _BAND_M, axis=1).astype(int).T

    # One entry for each band that an edge passes through, sorted into pieces.
    counts = high - low + 1
    edge = np.repeat(np.arange(len(edges)), counts)
    band = np.arange(len(edge)) + np.repeat(low - (np.cumsum(counts) - counts), counts)
    keys = band * len(polygons) + owners[edge]
    order = np.argsort(keys)
    pieces, first_edge = np.unique(keys[order], return_index=True)
    edges = edges[edge[order]]
    left_m = np.minimum.reduceat(edges[:, ::2].min(axis=1), first_edge)
    right_m = np.maximum.reduceat(edges[:, ::2].max(axis=1), first_edge)
    return AreaIndex(
        kinds=np.array(kinds),
        bottom_m=bottom_m,
        first_piece=np.searchsorted(pieces // len(polygons), np.arange(high.max() + 2)),
        polygon=pieces % len(polygons),
        spans_m=np.column_stack([left_m, right_m]),
        first_edge=np.r_[first_edge, len(edges)],
        edges=edges,
    )


def locate(motion: Motion, index: AreaIndex) -> Areas:
    areas = Areas(*np.zeros((len(Areas._fields), *motion.speeds.shape), dtype=bool))
    _locate(motion, index, areas)
    return areas


class RedLight:
    """A lane that must not be touched at the steps (41,) at which it is red."""

    def __init__(self, outline: shapely.Polygon, red: Array) -> None:
        self._edges, self._bounds = _edges([outline])[0], np.array(outline.bounds)
        self._red_steps = np.flatnonzero(red)

    def run_by(self, motion: Motion) -> Array:
        """Flags (N,). Being inside already when it turns red counts too."""
        return _touches(motion, self._red_steps, self._edges, self._bounds)


def _edges(polygons: Sequence[shapely.Polygon]) -> tuple[Array, Array]:
    """The edges (E, 4) of all rings, and the polygon (E,) that each belongs to."""
    rings, owners = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[1:] == ring[:-1]
    return np.hstack([points[:-1], points[1:]])[joined], owners[ring[1:][joined]]


@njit(cache=True, inline="always")
def _inside(edges: Array, first: int, last: int, x: float, y: float) -> bool:
    """Whether a ray along x crosses the edges an odd number of times."""
    inside = False
    for edge in range(first, last):
        x0, y0 = edges[edge, 0] - x, edges[edge, 1] - y
        x1, y1 = edges[edge, 2] - x, edges[edge, 3] - y
        side = x0 * y1 - x1 * y0
        if side == 0 and x0 * x1 + y0 * y1 <= 0:
            return False  # on the edge
        inside ^= ((y0 > 0) != (y1 > 0)) & ((side > 0) == (y1 > 0))
    return inside


@njit(cache=True, inline="always")
def _look_up(index: AreaIndex, x: float, y: float, wanted: int, lanes: Array) -> tuple[int, int]:
    """The kinds of the `wanted` polygons that hold a point, and how many are lanes.

    Those lanes are written to `lanes`.
    """
    kinds, count = 0, 0
    band = (y - index.bottom_m) / _BAND_M
    if 0 <= band < len(index.first_piece) - 1:
        for piece in range(index.first_piece[int(band)], index.first_piece[int(band) + 1]):
            if (index.spans_m[piece, 0] < x) & (x < index.spans_m[piece, 1]):
                polygon = index.polygon[piece]
                first, last = index.first_edge[piece], index.first_edge[piece + 1]
                if index.kinds[polygon] & wanted and _inside(index.edges, first, last, x, y):
                    kinds |= index.kinds[polygon]
                    if index.kinds[polygon] & _LANE:
                        lanes[count] = polygon
                        count += 1
    return kinds, count


@njit(cache=True)
def _locate(motion: Motion, index: AreaIndex, out: Areas) -> None:
    lanes = np.empty(len(index.kinds), np.int64)
    corners_held, last_seen = np.zeros_like(lanes), np.full_like(lanes, -1)
    rollouts, steps = motion.speeds.shape
    for row in range(rollouts):
        for k in range(steps):
            x, y = motion.centres[row, k, 0], motion.centres[row, k, 1]
            cos, sin = motion.headings[row, k, 0], motion.headings[row, k, 1]

            box, lanes_touched, within_one = row * steps + k, 0, False
            for front, left in _CORNERS:
                ahead_m, left_m = front * motion.half_length_m, left * motion.half_width_m
                corner = x + ahead_m * cos - left_m * sin, y + ahead_m * sin + left_m * cos
                kinds, count = _look_up(index, corner[0], corner[1], _DRIVABLE | _LANE, lanes)
                out.off_road[row, k] |= not kinds & _DRIVABLE
                for found in range(count):
                    lane = lanes[found]
                    if last_seen[lane] != box:
                        last_seen[lane], corners_held[lane] = box, 0
                        lanes_touched += 1
                    corners_held[lane] += 1
                    within_one |= corners_held[lane] == len(_CORNERS)
            out.multiple_lanes[row, k] = lanes_touched > 1 and not within_one

            kinds, _ = _look_up(index, x, y, _ROUTE | _INTERSECTION, lanes)
            out.off_route[row, k] = not kinds & _ROUTE
            out.centre_in_intersection[row, k] = kinds & _INTERSECTION
            x, y = x - motion.axle_to_centre_m * cos, y - motion.axle_to_centre_m * sin
            out.axle_in_intersection[row, k] = _look_up(index, x, y, _INTERSECTION, lanes)[0]


@njit(cache=True, inline="always")
def _crosses_box(motion: Motion, row: int, k: int, edges: Array) -> bool:
    """Whether any edge touches the ego's box: no axis of either separates the two."""
    cos, sin = motion.headings[row, k, 0], motion.headings[row, k, 1]
    length_m, width_m = motion.half_length_m, motion.half_width_m
    for edge in range(len(edges)):
        dx, dy = (edges[edge, 2] - edges[edge, 0]) / 2, (edges[edge, 3] - edges[edge, 1]) / 2
        x = edges[edge, 0] - motion.centres[row, k, 0] + dx
        y = edges[edge, 1] - motion.centres[row, k, 1] + dy
        along_m, across_m = abs(dx * cos + dy * sin), abs(dy * cos - dx * sin)
        if (
            abs(x * cos + y * sin) <= length_m + along_m
            and abs(y * cos - x * sin) <= width_m + across_m
            and abs(x * dy - y * dx) <= length_m * across_m + width_m * along_m
        ):
            return True
    return False


@njit(cache=True)
def _touches(motion: Motion, steps: Array, edges: Array, bounds: Array) -> Array:
    touched = np.zeros(len(motion.speeds), np.bool_)
    reach_m = motion.half_length_m + motion.half_width_m
    for row in range(len(touched)):
        for k in steps:
            x, y = motion.centres[row, k, 0], motion.centres[row, k, 1]
            if max(bounds[0] - x, bounds[1] - y, x - bounds[2], y - bounds[3]) > reach_m:
                continue
            if _crosses_box(motion, row, k, edges) or _inside(edges, 0, len(edges), x, y):
                touched[row] = True
                break
    return touched
