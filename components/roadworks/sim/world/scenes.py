"""Puts a road, an event and bystanders together, and lets the expert drive through them."""

import numpy as np
import shapely
from numpy.random import Generator

from roadworks.scene.drive import Drive
from roadworks.scene.geometry import Array, Polyline, box_corners, shifted
from roadworks.sim.world import actors, expert, roads
from roadworks.sim.world.actors import TIMES_S, Actor
from roadworks.sim.world.roads import EGO_START_M, HALF_WIDTH_M, LANE_WIDTH_M, Road

CAMERA_TIMES_S = TIMES_S[::5]
SPLITS = ("train", "val", "test")

# Scenes take these in turn, so that every 20 hold the same mix.
MIX = (
    ("fork",), ("straight", "braking"), ("bend", "cut-in"), ("junction",), ("bend",),
    ("fork",), ("bend", "braking"), ("straight", "cut-in"), ("straight", "pedestrian"), ("bend",),
    ("fork",), ("straight", "braking"), ("bend", "cut-in"), ("junction",), ("bend", "pedestrian"),
    ("fork",), ("bend", "braking"), ("straight", "cut-in"), ("straight", "pedestrian"), ("bend",),
)  # fmt: skip
_DISTURBED_SHARE = 0.8


def generate_drive(seed: int, split: str, index: int) -> Drive:
    """Scene `index` of a split. Only training scenes disturb the expert."""
    rng = np.random.default_rng([seed, SPLITS.index(split), index])
    tags = MIX[index % len(MIX)]
    road = _road(rng, tags)
    side = -1 if road.two_way else int(rng.choice([-1, 1]))
    lane = road.lane_line(side, _any_branch(rng, road))
    speed = rng.uniform(7, expert.CRUISE_SPEED + 1)
    ego_arc_m = expert.unhindered_arc(lane, speed)

    cast, crosswalks = _bystanders(rng, road, lane, side, tags), []
    if "braking" in tags:
        cast.append(actors.braking_car(rng, lane, ego_arc_m))
    if "cut-in" in tags:
        cast.append(actors.cutting_in_car(rng, lane, ego_arc_m, -side * LANE_WIDTH_M))
    if "pedestrian" in tags:
        cast.append(actors.crossing_pedestrian(rng, lane, ego_arc_m))
        if rng.random() < 0.5:
            crosswalks.append(_crosswalk(lane.poses_at(cast[-1].arc_m[0]), side))
    cast = [cast[row] for row in rng.permutation(len(cast))]  # paint follows this order

    disturbed = split == "train" and rng.random() < _DISTURBED_SHARE
    push = expert.Disturbance.random(rng) if disturbed else expert.Disturbance.none()
    motion = expert.drive(lane, speed, cast, push)
    return Drive(
        name=f"generated_{split}/{index:06d}-{'-'.join(tags)}",
        vehicle=expert.EGO,
        times_s=TIMES_S,
        poses=motion.poses,
        speeds=motion.speeds,
        route=lane,
        route_progress_m=motion.arc_m,
        traffic=actors.traffic(cast),
        road=roads.road_map(road, crosswalks),
        tags=tags,
    )


def _road(rng: Generator, tags: tuple[str, ...]) -> Road:
    if "fork" in tags:
        return roads.fork(rng)
    if "junction" in tags:
        return roads.junction(rng)
    two_way = "cut-in" not in tags and rng.random() < 0.5
    return roads.bend(rng, two_way) if "bend" in tags else roads.straight(rng, two_way)


def _any_branch(rng: Generator, road: Road) -> int:
    return int(rng.integers(max(len(road.branches), 1)))


def _bystanders(
    rng: Generator, road: Road, lane: Polyline, side: int, tags: tuple[str, ...]
) -> list[Actor]:
    """Road users that need no reaction. Each picks its own branch, to give no hint of the route."""

    def some_lane(side: int) -> Polyline:
        return road.lane_line(side, _any_branch(rng, road))

    trunk_m = Polyline(road.trunk[:, :2]).length_m
    kerb_m = side * (HALF_WIDTH_M - LANE_WIDTH_M / 2 + 1.0)
    places_m = rng.uniform(EGO_START_M, min(trunk_m, 160.0), rng.integers(1, 4))
    cast = [actors.cone(lane, arc_m, kerb_m) for arc_m in places_m]
    if "junction" in tags:
        waiting_m = trunk_m + rng.uniform(34, 45)
        cast.append(actors.car(rng, some_lane(1), waiting_m, -1e-3, 0.0))
    elif "fork" in tags:
        start_m, speed = EGO_START_M + rng.uniform(25, 45), expert.CRUISE_SPEED + rng.uniform(0, 2)
        cast.append(actors.car(rng, some_lane(int(rng.choice([-1, 1]))), start_m, speed, 0.0))
    elif road.two_way:
        for start_m in rng.uniform([60, 170], [150, 260]):
            cast.append(actors.car(rng, some_lane(1), start_m, -9.0, 0.0))
    elif "cut-in" not in tags:
        # As slow as a car that cuts in, but it keeps its lane.
        start_m = EGO_START_M + rng.uniform(25, 60)
        cast.append(actors.car(rng, some_lane(-side), start_m, rng.uniform(3.5, 6.5), 0.0))
    return cast


def _crosswalk(lane_pose: Array, side: int) -> shapely.Polygon:
    centre = shifted(lane_pose, left_m=-side * LANE_WIDTH_M / 2)
    return shapely.Polygon(box_corners(centre, np.array([3.0, 2 * HALF_WIDTH_M])))
