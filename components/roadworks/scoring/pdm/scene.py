"""What the scorer is given. Everything is in the map's frame, unless it says otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
import shapely

from roadworks.errors import UsageError
from roadworks.scene.drive import Vehicle
from roadworks.scene.geometry import Array, box_corners
from roadworks.scoring.pdm.path import LanePath

Version = Literal["v1", "v2"]
"""v1 is PDMS, as in NAVSIM 1.1, and v2 is EPDMS, as in NAVSIM 2.2."""

LaneId = int | str

STEP_S = 0.1
STEPS = 41
"""The states of a rollout, from now to 4 s."""
STEPS_PER_FRAME = 5
FRAME_S = STEPS_PER_FRAME * STEP_S
HISTORY_TIMES_S = np.arange(-3, 1) * FRAME_S
PLAN_TIMES_S = np.arange(1, 9) * FRAME_S
AGENT_TIMES_S = np.arange(11) * FRAME_S
RANGE_M = 100.0
"""Beyond this distance from the ego, nobody is forecast or simulated."""

NAVSIM_VEHICLE = Vehicle(
    length_m=5.176, width_m=2.297, height_m=1.777, wheelbase_m=3.089, axle_to_centre_m=1.461
)


class State(IntEnum):
    """The columns of an ego state: at the rear axle, with rates in the body frame, in SI units."""

    X = 0
    Y = 1
    YAW = 2
    VX = 3
    VY = 4
    AX = 5
    AY = 6
    STEERING = 7
    STEERING_RATE = 8
    YAW_RATE = 9
    YAW_ACCELERATION = 10


@dataclass(frozen=True)
class MapLane:
    id: LaneId
    block: LaneId
    """Shared by lanes that run side by side in one direction. A route is a row of blocks."""
    outline: shapely.Polygon
    path: LanePath
    successors: tuple[LaneId, ...] = ()
    speed_limit: float | None = None  # m/s
    connector: bool = False
    """Whether it leads through an intersection."""


@dataclass(frozen=True)
class LaneMap:
    lanes: Mapping[LaneId, MapLane]
    drivable: Sequence[shapely.Polygon]
    """With the intersections, all the ground that may be driven on. Lanes alone do not count."""
    intersections: Sequence[shapely.Polygon] = ()


@dataclass(frozen=True)
class Agents:
    """The A other road users, as logged."""

    states: Array  # (A, 11, 5) at AGENT_TIMES_S: centre pose and velocity; NaN where unobserved
    sizes: Array  # (A, 2): length and width in m
    classes: Array  # (A,) BoxClass

    def __post_init__(self) -> None:
        count = len(self.classes)
        if self.states.shape != (count, len(AGENT_TIMES_S), 5):
            raise UsageError(f"Agent states must be ({count}, 11, 5), not {self.states.shape}.")
        require_finite("Agent sizes", self.sizes, (count, 2))
        if not np.isfinite(self.states[~np.isnan(self.states[..., 0])]).all():
            raise UsageError("The state of an observed agent must be finite.")


@dataclass(frozen=True)
class PdmScene:
    """One moment of a drive."""

    history: Array  # (4, 7) at HISTORY_TIMES_S, the first columns of `State`; the last row is now
    agents: Agents
    map: LaneMap
    route_lanes: Sequence[LaneId]
    centreline: LanePath
    """Progress and lane keeping are measured against it."""
    human: Array | None = None
    """The logged plan (8, 3) in the ego frame. Without it, v2 forgives nothing."""
    red_lights: Mapping[LaneId, Array] | None = None
    """For a lane, 9 flags from now to 4 s, 0.5 s apart. None means that lights are unknown."""
    vehicle: Vehicle = NAVSIM_VEHICLE

    def __post_init__(self) -> None:
        require_finite("The ego's history", self.history, (len(HISTORY_TIMES_S), 7))
        if self.human is not None:
            require_finite("The human's plan", self.human, (len(PLAN_TIMES_S), 3))
        for lane, flags in (self.red_lights or {}).items():
            require_finite(f"The light of lane {lane}", flags, (len(PLAN_TIMES_S) + 1,))
        if not self.lanes_on_route:
            raise UsageError("No lane of the route is on the map.")
        if not self.centreline.length_m > 0:
            raise UsageError("The centreline must have a length.")

    @property
    def pose(self) -> Array:
        """(3,) of the rear axle, now."""
        return self.history[-1, :3]

    @property
    def footprint(self) -> shapely.Polygon:
        return outlines(self.vehicle.centres(self.pose), self.vehicle.size)

    @property
    def lanes_on_route(self) -> list[MapLane]:
        return [self.map.lanes[lane] for lane in self.route_lanes if lane in self.map.lanes]

    @property
    def red_lanes(self) -> list[tuple[shapely.Polygon, Array]]:
        """The outlines of the route's lanes that have a light, with red flags (41,) by step."""
        lights, frame_of_step = self.red_lights or {}, np.arange(STEPS) // STEPS_PER_FRAME
        return [
            (lane.outline, np.asarray(lights[lane.id], dtype=bool)[frame_of_step])
            for lane in self.lanes_on_route
            if lane.id in lights
        ]


def outlines(centres: Array, sizes: Array) -> Array:
    """Polygons (...) of boxes with poses (..., 3) and (length, width, ...)."""
    return shapely.polygons(box_corners(centres, sizes))  # type: ignore[no-any-return]


def speeds_of(states: Array) -> Array:
    """Unsigned speeds (...) of ego or agent states (..., C)."""
    return np.asarray(np.hypot(states[..., State.VX], states[..., State.VY]))


def require_finite(what: str, values: Array, shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise UsageError(f"{what} must have the shape {shape}, not {np.shape(values)}.")
    if not np.isfinite(values).all():
        raise UsageError(f"{what} must be finite.")
