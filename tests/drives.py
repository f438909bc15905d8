"""Small made-up drives, logs and batches. Roads lie along x, and the ego starts at the origin."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes, Drive, Traffic, Vehicle
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Polyline, to_world
from roadworks.scene.road import Lane, Marking, RoadMap
from roadworks_pipelines.cli.compose import compose_config

CAR = Vehicle(length_m=4.0, width_m=2.0, height_m=1.5, wheelbase_m=2.5, axle_to_centre_m=1.0)
UNLABELLED = Traffic(np.empty(0), [])


@cache
def config(*overrides):
    """The smoke profile, unless an override names another."""
    named = any(override.startswith("profile=") for override in overrides)
    return compose_config([*([] if named else ["profile=smoke"]), *overrides])


def times(duration_s, step_s=0.1):
    return np.arange(round(duration_s / step_s) + 1) * step_s


def arc(distances_m, curvature=0.0):
    """Poses along a circle from the origin. Positive curvature turns left."""
    yaws = curvature * distances_m
    x = distances_m * np.sinc(yaws / np.pi)
    y = distances_m * np.sin(yaws / 2) * np.sinc(yaws / (2 * np.pi))
    return np.stack([x, y, yaws], axis=-1)


def line(left_m):
    return np.array([[-30.0, left_m], [300.0, left_m]])


def road(half_width_m=6.0, edges=True, areas=True):
    """One lane of 4 m, in the middle of the drivable ground."""
    return RoadMap(
        lanes=[Lane(1, line(0), line(2), line(-2))],
        areas=[shapely.box(-30, -half_width_m, 300, half_width_m)] * areas,
        edges=[line(half_width_m), line(-half_width_m)] * edges,
        markings=[Marking(line(2), True, False), Marking(line(-2), False, True)],
    )


ROAD = road()


@dataclass(frozen=True)
class Other:
    """A road user that heads along `yaw` at a constant speed."""

    x: float
    y: float = 0.0
    speed: float = 0.0
    yaw: float = 0.0
    kind: BoxClass = BoxClass.VEHICLE
    size: tuple = (4.0, 2.0, 1.5)


def boxes(others, time_s=0.0):
    poses = [to_world(np.array([o.speed * time_s, 0, 0]), np.r_[o.x, o.y, o.yaw]) for o in others]
    return Boxes(
        poses=np.reshape(poses, (-1, 3)),
        sizes=np.reshape([other.size for other in others], (-1, 3)),
        speeds=np.array([other.speed for other in others], float),
        classes=np.array([other.kind for other in others], int),
        tracks=np.arange(len(others)),
    )


def drive(
    duration_s=6.0,
    speed=10.0,
    acceleration=0.0,
    curvature=0.0,
    others=(),
    road=ROAD,
    start=(0.0, 0.0, 0.0),
    name="made-up_train/log",
):
    """`others=None` leaves it unlabelled. `start` moves the ego and its route, and nothing else."""
    times_s, start = times(duration_s), np.array(start)
    distances_m = speed * times_s + acceleration * times_s**2 / 2
    route = to_world(arc(np.arange(distances_m[-1] + 100), curvature), start)
    labelled = others is not None
    return Drive(
        name=name,
        vehicle=CAR,
        times_s=times_s,
        poses=to_world(arc(distances_m, curvature), start),
        speeds=speed + acceleration * times_s,
        route=Polyline(route[:, :2]),
        route_progress_m=distances_m,
        traffic=Traffic(times_s, [boxes(others, t) for t in times_s]) if labelled else UNLABELLED,
        road=road,
    )


@dataclass(frozen=True)
class Swatches:
    """Footage whose frames have one colour each: red tells the frame, and blue is always dark."""

    times_s: np.ndarray
    rendered: bool = False

    @staticmethod
    def colour(index):
        return np.array([40 + 12 * index % 200, 130, 20])

    def frames(self, indices):
        return (np.full((128, 256, 3), self.colour(index), np.uint8) for index in indices)


class Steady:
    """A driver that always plans the same arc, and remembers what it was shown."""

    cameras = ("front",)

    def __init__(self, speed, curvature=0.0, step_s=0.1, horizon_s=4.0, frame_ages_s=()):
        self.times_s, self.frame_ages_s = times(horizon_s, step_s)[1:], frame_ages_s
        self.poses, self.calls = arc(speed * self.times_s, curvature), []

    def plan(self, situations):
        self.calls.append(list(situations))
        return [Plan(self.times_s, self.poses) for _ in situations]


def real_logs(test_data, having="sync.arrow"):
    return sorted(path.parent for path in (test_data / "real-logs/logs").glob(f"*/*/{having}"))
