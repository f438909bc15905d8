"""Scripted road users. Each follows a lane line, and takes no notice of the ego."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes, Traffic
from roadworks.scene.geometry import Array, Polyline, shifted
from roadworks.sim.vehicle import STEP_S

TIMES_S = np.arange(141) * STEP_S


@dataclass(frozen=True)
class Actor:
    box_class: BoxClass
    size: Array  # length, width, height in m
    lane: Polyline
    arc_m: Array  # (T,) along the lane, at TIMES_S
    left_m: Array  # (T,) from the lane's centre

    def poses(self) -> Array:
        """(T, 3), NaN while it is beyond the lane's ends."""
        poses = shifted(self.lane.poses_at(self.arc_m), left_m=self.left_m)
        poses[:, 2] += np.arctan2(np.gradient(self.left_m), np.gradient(self.arc_m))
        return poses

    def speeds(self) -> Array:
        return np.asarray(np.hypot(np.gradient(self.arc_m), np.gradient(self.left_m)) / STEP_S)


def car(
    rng: Generator, lane: Polyline, start_m: float, speed: Array | float, left_m: Array | float
) -> Actor:
    """`speed` (m/s, negative against the lane) and `left_m` are constants or one per time."""
    speeds = np.broadcast_to(speed, TIMES_S.shape)
    arc_m = start_m + (np.cumsum(speeds) - speeds[0]) * STEP_S
    size = rng.uniform([4.2, 1.8, 1.45], [5.0, 2.0, 1.9])
    return Actor(BoxClass.VEHICLE, size, lane, arc_m, np.broadcast_to(left_m, TIMES_S.shape))


def braking_car(rng: Generator, lane: Polyline, ego_arc_m: Array) -> Actor:
    """Leads the ego, brakes to a stop, waits, and drives on."""
    speed, brake_s = rng.uniform(8, 11), rng.uniform(2.5, 6)
    stop_s = brake_s + speed / rng.uniform(2.5, 5)
    go_s = stop_s + rng.uniform(1.5, 4)
    speeds = np.interp(TIMES_S, [brake_s, stop_s, go_s, go_s + speed / 2], [speed, 0, 0, speed])
    return car(rng, lane, ego_arc_m[0] + rng.uniform(22, 36), speeds, 0.0)


def cutting_in_car(rng: Generator, lane: Polyline, ego_arc_m: Array, from_left_m: float) -> Actor:
    """Is slower than the ego, and moves into its lane just before it would be passed."""
    speed, start_s = rng.uniform(3.5, 6.5), rng.uniform(2.5, 6)
    arc_then_m = float(np.interp(start_s, TIMES_S, ego_arc_m)) + rng.uniform(22, 30)
    done = np.clip((TIMES_S - start_s) / rng.uniform(2, 3), 0, 1)
    left_m = from_left_m * (1 + np.cos(np.pi * done)) / 2
    return car(rng, lane, arc_then_m - speed * start_s, speed, left_m)


def crossing_pedestrian(rng: Generator, lane: Polyline, ego_arc_m: Array) -> Actor:
    """Reaches the middle of the lane just as an ego that does not brake gets there."""
    meeting_s, velocity = rng.uniform(5, 8), rng.choice([-1, 1]) * rng.uniform(1.0, 1.5)
    arc_m = np.full(TIMES_S.shape, np.interp(meeting_s, TIMES_S, ego_arc_m) + 3.0)
    size = np.array([0.6, 0.7, rng.uniform(1.6, 1.9)])
    return Actor(BoxClass.PEDESTRIAN, size, lane, arc_m, velocity * (TIMES_S - meeting_s))


def cone(lane: Polyline, arc_m: float, left_m: float) -> Actor:
    arcs_m, lefts_m = np.full(TIMES_S.shape, arc_m), np.full(TIMES_S.shape, left_m)
    return Actor(BoxClass.STATIC, np.array([0.4, 0.4, 0.8]), lane, arcs_m, lefts_m)


def traffic(actors: Sequence[Actor]) -> Traffic:
    poses = np.stack([actor.poses() for actor in actors], axis=1)
    speeds = np.stack([actor.speeds() for actor in actors], axis=1)
    sizes = np.array([actor.size for actor in actors])
    classes = np.array([actor.box_class for actor in actors])
    frames = [
        Boxes(now, sizes, speeds_now, classes, np.arange(len(actors)))[np.isfinite(now[:, 0])]
        for now, speeds_now in zip(poses, speeds, strict=True)
    ]
    return Traffic(TIMES_S, frames)
