"""The driver of generated logs: pure pursuit on its lane, and the Intelligent Driver Model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Vehicle
from roadworks.scene.geometry import Array, Polyline, shifted, to_local
from roadworks.sim.vehicle import STEP_S, Bicycle, pursuit_curvature
from roadworks.sim.world.actors import TIMES_S, Actor
from roadworks.sim.world.roads import EGO_START_M

EGO = Vehicle(length_m=4.6, width_m=1.85, height_m=1.5, wheelbase_m=2.8, axle_to_centre_m=1.4)
CRUISE_SPEED = 11.0  # m/s
_ACCELERATION, _BRAKING, _CORNERING = 2.0, 2.5, 2.5  # m/s²
_STANDING_GAP_M, _HEADWAY_S = 4.0, 1.2
_LANE_CLEARANCE_M = 2.2
_FORESIGHT_S = {BoxClass.VEHICLE: 1.0, BoxClass.PEDESTRIAN: 1.5}
_GUST_STEPS = 5


@dataclass(frozen=True)
class Disturbance:
    """Pushes the expert off its line, so that logs show how to get back.

    A gust lasts from one camera frame to the next. No frame is taken in the middle of one, so
    what follows a frame is the expert's own answer to it, until the next gust.
    """

    start: Array  # (3,) the first pose, in the lane's frame
    gusts: Array  # (T, 2) added m/s² and 1/m

    @classmethod
    def none(cls) -> "Disturbance":
        return cls(np.zeros(3), np.zeros((len(TIMES_S), 2)))

    @classmethod
    def random(cls, rng: Generator) -> "Disturbance":
        gusts = np.zeros((len(TIMES_S), 2))
        for start in rng.choice(len(TIMES_S) // _GUST_STEPS, 2, replace=False) * _GUST_STEPS:
            gusts[start : start + _GUST_STEPS] = rng.uniform([-3, -0.05], [3, 0.05])
        return cls(rng.uniform([0, -1.0, -0.1], [0, 1.0, 0.1]), gusts)


@dataclass(frozen=True)
class Motion:
    poses: Array  # (T, 3)
    speeds: Array  # (T,)
    arc_m: Array  # (T,) along the lane


def unhindered_arc(lane: Polyline, speed: float) -> Array:
    """Where the expert would be at each time on an empty road, for timing the actors."""
    limits, arc_m = _speed_limits(lane), [EGO_START_M]
    for _ in TIMES_S[1:]:
        speed += _free_acceleration(speed, limits[int(arc_m[-1])]) * STEP_S
        arc_m.append(arc_m[-1] + speed * STEP_S)
    return np.array(arc_m)


def drive(lane: Polyline, speed: float, actors: Sequence[Actor], push: Disturbance) -> Motion:
    limits, obstacles = _speed_limits(lane), _obstacles(lane, actors)
    pose = shifted(lane.poses_at(EGO_START_M), left_m=push.start[1])
    pose[2] += push.start[2]
    vehicle = Bicycle(pose, np.array(speed), np.array(0.0), np.array(EGO.wheelbase_m))
    states, arc_m = [], EGO_START_M
    for step in range(len(TIMES_S)):
        speed = float(vehicle.speed)
        states.append((*vehicle.pose, speed, arc_m))
        acceleration = _free_acceleration(speed, limits[int(arc_m)])
        acceleration -= _following_deceleration(speed, arc_m, obstacles[step])
        aim_m = arc_m + 3.0 + 0.5 * speed
        here, aim = to_local(lane.points_at([arc_m, aim_m]), vehicle.pose)
        gust_acceleration, gust_curvature = push.gusts[step] * min(speed / 3.0, 1.0)
        vehicle = vehicle.step(
            acceleration + gust_acceleration, pursuit_curvature(aim) + gust_curvature
        )
        arc_m += (speed + float(vehicle.speed)) / 2 * STEP_S - float(here[0])
    motion = np.array(states)
    return Motion(motion[:, :3], motion[:, 3], motion[:, 4])


def _speed_limits(lane: Polyline) -> list[float]:
    """For each metre, the speed from which every curve ahead can be met by gentle braking."""
    arc_m = np.arange(0.0, lane.length_m)
    yaws = np.unwrap(lane.poses_at(arc_m)[:, 2])
    curvatures = np.abs(np.convolve(np.gradient(yaws), np.ones(6) / 6, "same"))
    squared = _CORNERING / np.maximum(curvatures, _CORNERING / CRUISE_SPEED**2)
    slope = _BRAKING * arc_m
    return list(np.sqrt(np.minimum.accumulate((squared + slope)[::-1])[::-1] - slope))


def _obstacles(lane: Polyline, actors: Sequence[Actor]) -> list[list[tuple[float, float]]]:
    """For each time, the rear end's arc length and the speed of all in or entering the lane."""
    obstacles: list[list[tuple[float, float]]] = [[] for _ in TIMES_S]
    for actor in actors:
        if actor.lane is not lane or actor.box_class not in _FORESIGHT_S:
            continue
        soon_m = actor.left_m + np.gradient(actor.left_m, STEP_S) * _FORESIGHT_S[actor.box_class]
        speeds = np.gradient(actor.arc_m, STEP_S)
        for step in np.flatnonzero(np.minimum(abs(actor.left_m), abs(soon_m)) < _LANE_CLEARANCE_M):
            obstacles[step].append((actor.arc_m[step] - actor.size[0] / 2, speeds[step]))
    return obstacles


def _free_acceleration(speed: float, limit: float) -> float:
    return max(_ACCELERATION * (1 - (speed / limit) ** 4), -_BRAKING)


def _following_deceleration(
    speed: float, arc_m: float, obstacles: Sequence[tuple[float, float]]
) -> float:
    bumper_m, crowding = arc_m + EGO.axle_to_centre_m + EGO.length_m / 2, 0.0
    for rear_m, other_speed in obstacles:
        if rear_m > arc_m:
            closing_m = speed * (speed - other_speed) / (2 * (_ACCELERATION * _BRAKING) ** 0.5)
            wanted_m = _STANDING_GAP_M + max(speed * _HEADWAY_S + closing_m, 0.0)
            crowding = max(crowding, wanted_m / max(rear_m - bumper_m, 0.1))
    return _ACCELERATION * crowding**2
