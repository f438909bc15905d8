"""Traffic that keeps to its recorded paths, but falls behind its schedule to yield by IDM."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes
from roadworks.scene.geometry import Array, interpolate, shifted, to_world
from roadworks.scoring.pdm.idm import Idm
from roadworks.scoring.pdm.path import LanePath
from roadworks.sim.scene import Scene, TrafficModel
from roadworks.sim.vehicle import STEP_S

_IDM = Idm(acceleration=2.0, braking=6.0, exponent=4, standing_gap_m=2.0, headway_s=1.0)
_YIELDING_CLASSES = (BoxClass.VEHICLE, BoxClass.TWO_WHEELER)
_PARKED_WITHIN_M = 2.0
_STANDING_SPEED = 0.05  # m/s
_CLEARANCE_M = 0.2
_WAY_BEYOND_M = 20.0  # the path of a centre ends short of what the bumper reaches
# Points all over a box of size 1 x 1, so that no path slips between them.
_UNIT_POINTS = np.stack(np.meshgrid(np.linspace(-0.5, 0.5, 7), [-0.5, 0, 0.5]), -1).reshape(-1, 2)


@dataclass(frozen=True)
class ReactiveScene(Scene):
    def traffic(self) -> TrafficModel:
        return _YieldingTraffic(self)


@dataclass(frozen=True)
class _Obstacle:
    points: Array  # (P, 2) in the world frame
    yaw: float
    speed: float  # m/s

    @classmethod
    def of(cls, centre: Array, size: Array, speed: float) -> "_Obstacle":
        return cls(to_world(_UNIT_POINTS * size[:2], centre), centre[2], speed)


class _Car:
    """Plays its own recording, at a rate from 0 to 1."""

    def __init__(self, box: Boxes, seen_steps: Array, poses: Array) -> None:
        self._box, self._steps = box, np.arange(seen_steps[0], seen_steps[-1] + 1)
        poses = np.column_stack([poses[:, :2], np.unwrap(poses[:, 2])])
        poses = interpolate(self._steps, seen_steps, poses)
        self._path = LanePath(np.vstack([poses, shifted(poses[-1], _WAY_BEYOND_M)]))
        self._arcs_m = self._path.arc_m[:-1]
        self._clock = 0.0  # the step of its recording that it has reached
        self._speed = (self._arcs_m[1] - self._arcs_m[0]) / STEP_S
        self.track, self.late = int(box.tracks[0]), False

    @property
    def box(self) -> Boxes:
        """Empty before its recording starts and after it ends."""
        if not self._steps[0] <= self._clock <= self._steps[-1]:
            return self._box[:0]
        pose = interpolate([self._clock], self._steps, self._path.poses[:-1])
        return replace(self._box, poses=pose, speeds=np.array([self._speed]))

    def step(self, obstacles: Sequence[_Obstacle]) -> None:
        if not self._steps[0] - 1 <= self._clock < self._steps[-1]:
            self._clock += 1
            return
        entering = self._clock < self._steps[0]
        clock = max(self._clock, self._steps[0])
        arc_m, next_m = np.interp([clock, clock + 1], self._steps, self._arcs_m)
        recorded = (next_m - arc_m) / STEP_S
        # With no wish of its own, IDM only caps the recorded speed.
        allowed = min(self._speed_behind(obstacle, arc_m) for obstacle in obstacles)
        yields = allowed < self._speed or (self.late and not entering)
        if yields and recorded > max(allowed, _STANDING_SPEED):
            self.late = True
            if not entering:
                self._clock, self._speed = self._clock + allowed / recorded, allowed
        else:
            self._clock, self._speed = self._clock + 1, recorded

    def _speed_behind(self, obstacle: _Obstacle, arc_m: float) -> float:
        length_m, width_m = self._box.sizes[0, :2]
        along_m, aside_m = self._path.project(obstacle.points)
        ahead_m = along_m[(aside_m < width_m / 2 + _CLEARANCE_M) & (along_m > arc_m)]
        gap_m, leader_speed = math.inf, 0.0
        if len(ahead_m):
            gap_m = ahead_m.min() - arc_m - length_m / 2
            along = math.cos(obstacle.yaw - self._path.poses_at(ahead_m.min())[2])
            leader_speed = min(max(obstacle.speed * along, 0.0), self._speed)
        return max(_IDM.next_speed(self._speed, math.inf, gap_m, leader_speed), 0.0)


class _YieldingTraffic:
    """Cars yield to the ego and to cars that are late. Their recordings respect all the others."""

    def __init__(self, scene: Scene) -> None:
        self._vehicle = scene.drive.vehicle
        self._recorded = [scene.drive.traffic.at(time_s) for time_s in scene.times_s]
        self._cars = _moving_cars(self._recorded)
        self._late: dict[int, Boxes] = {}

    def __call__(self, step: int, pose: Array, speed: float) -> Boxes | None:
        if step > 0:
            ego = _Obstacle.of(self._vehicle.centres(pose), self._vehicle.size, speed)
            others = {
                track: _Obstacle.of(box.poses[0], box.sizes[0], box.speeds[0])
                for track, box in self._late.items()
                if box
            }
            for car in self._cars:
                car.step([ego, *(other for track, other in others.items() if track != car.track)])
            self._late = {car.track: car.box for car in self._cars if car.late}
        recorded = self._recorded[step]
        if recorded is None or not self._late:
            return recorded
        on_time = recorded[~np.isin(recorded.tracks, list(self._late))]
        return Boxes.joined([on_time, *self._late.values()])


def _moving_cars(frames: Sequence[Boxes | None]) -> list[_Car]:
    labelled = {step: boxes for step, boxes in enumerate(frames) if boxes}
    if not labelled:
        return []
    boxes, cars = Boxes.joined(list(labelled.values())), []
    steps = np.repeat(list(labelled), [len(frame) for frame in labelled.values()])
    for track in np.unique(boxes.tracks[np.isin(boxes.classes, _YIELDING_CLASSES)]):
        rows = np.flatnonzero(boxes.tracks == track)
        moves = np.ptp(boxes.poses[rows, :2], axis=0).max() > _PARKED_WITHIN_M
        if moves and steps[rows[-1]] > steps[rows[0]]:
            cars.append(_Car(boxes[rows[:1]], steps[rows], boxes.poses[rows]))
    return cars
