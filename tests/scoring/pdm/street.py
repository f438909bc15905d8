"""A made-up straight street along x. The ego starts at the origin, in the right of two lanes."""

import numpy as np
import shapely

from roadworks.scene.classes import BoxClass
from roadworks.scoring.pdm import (
    NAVSIM_VEHICLE,
    PLAN_TIMES_S,
    Agents,
    LaneMap,
    LanePath,
    MapLane,
    PdmScene,
    lay_route,
)
from roadworks.scoring.pdm.scene import AGENT_TIMES_S, HISTORY_TIMES_S

LANE_WIDTH_M = 4.0
JUNCTION_M = (30.0, 40.0)
SPEED = 10.0


def lane(id, start_x, end_x, y, successors=(), connector=False):
    xs = np.linspace(start_x, end_x, int(abs(end_x - start_x)) + 1)
    outline = shapely.box(xs.min(), y - LANE_WIDTH_M / 2, xs.max(), y + LANE_WIDTH_M / 2)
    path = LanePath.through(np.column_stack([xs, np.full(len(xs), y)]))
    return MapLane(id, id, outline, path, successors, SPEED, connector)


LANES = [
    lane("near", -60, JUNCTION_M[0], 0, ("through",)),
    lane("through", *JUNCTION_M, 0, ("far",), connector=True),
    lane("far", JUNCTION_M[1], 200, 0),
    lane("oncoming", 200, -60, LANE_WIDTH_M),
]
MAP = LaneMap(
    lanes={lane.id: lane for lane in LANES},
    drivable=[shapely.box(-60, -2, 200, 6)],
    intersections=[shapely.box(JUNCTION_M[0], -2, JUNCTION_M[1], 6)],
)


def agent(x, y=0.0, speed=0.0, kind=BoxClass.VEHICLE):
    """One that keeps its speed along x."""
    states = [[x + speed * time_s, y, 0, speed, 0] for time_s in AGENT_TIMES_S]
    return states, (4.5, 2.0) if kind == BoxClass.VEHICLE else (0.5, 0.5), kind


def street(*agents, speed=SPEED, **fields):
    history = np.array([[speed * time_s, 0, 0, speed, 0, 0, 0] for time_s in HISTORY_TIMES_S])
    route = lay_route(MAP.lanes, ["near", "through", "far"], history[-1, :3], NAVSIM_VEHICLE)
    states, sizes, kinds = zip(*agents, strict=True) if agents else ([], [], [])
    cast = Agents(np.reshape(states, (-1, 11, 5)), np.reshape(sizes, (-1, 2)), np.array(kinds, int))
    return PdmScene(history, cast, MAP, *route, **fields)


def plan(speed=SPEED, acceleration=0.0, left_m=0.0):
    """Never reverses, and makes its sideways move within 2 s."""
    times_s = np.minimum(PLAN_TIMES_S, speed / -acceleration if acceleration < 0 else np.inf)
    xs = speed * times_s + acceleration * times_s**2 / 2
    ys = left_m * (1 - np.cos(np.pi * np.minimum(PLAN_TIMES_S / 2, 1))) / 2
    return np.column_stack([xs, ys, np.arctan2(np.gradient(ys), np.gradient(xs))])
