"""Lets a driver drive many scenes at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from roadworks.scene.drive import TRAIL_S, Boxes
from roadworks.scene.driving import Driver, Frame, Plan, Situation
from roadworks.scene.geometry import Array, Polyline, to_world
from roadworks.sim.config import SimulatorConfig
from roadworks.sim.scene import Scene
from roadworks.sim.vehicle import LOOK_AHEAD_S, STEP_S, Bicycle, track

_ROUTE_SEARCH_M = (-5.0, 40.0)
_CREEP_M = 0.01


@dataclass
class Rollout:
    scene: Scene
    poses: Array  # (T, 3) of the rear axle, at `scene.times_s` until it ends
    first_driven_step: int
    boxes: list[Boxes | None] = field(default_factory=list)  # one for each pose
    plans: dict[int, Plan] = field(default_factory=dict)  # by the step at which each was made
    speeds: list[float] = field(default_factory=list)  # one for each pose
    out_of_range: str | None = None  # why it ended early

    def vehicle_at(self, step: int) -> Bicycle:
        """Its steering is told from the turn that brought it there."""
        before, pose = self.poses[max(step - 1, 0)], self.poses[step]
        wheelbase_m = np.array(self.scene.drive.vehicle.wheelbase_m)
        curvature = (pose[2] - before[2]) / max(np.hypot(*(pose - before)[:2]), _CREEP_M)
        steering_rad = np.arctan(curvature * wheelbase_m)
        return Bicycle(pose, np.array(self.speeds[step]), steering_rad, wheelbase_m)


def route_progress(route: Polyline, pose: Array, before_m: float) -> float:
    """Near where the ego was a moment ago, since a route may cross itself."""
    window_m = before_m + _ROUTE_SEARCH_M[0], before_m + _ROUTE_SEARCH_M[1]
    return float(route.project(pose[None, :2], window_m)[0][0])


class _Ego:
    """What one scene's ego remembers between plans."""

    def __init__(self, scene: Scene, takeover: int, driver: Driver) -> None:
        self.times_s, self.drive = scene.times_s, scene.drive
        self.rollout = Rollout(scene, self.drive.poses_at(self.times_s), takeover + 1)
        self.progress_m = self.drive.progress_at(self.times_s[takeover])
        self.seen: dict[int, list[Frame]] = {}
        self.traffic, self.frame_ages_s = scene.traffic(), driver.frame_ages_s
        self.cameras = {name: scene.camera(name) for name in driver.cameras}
        for step in range(takeover + 1):
            speed = self.drive.speed_at(self.times_s[step])
            self.rollout.speeds.append(speed)
            self.rollout.boxes.append(self.traffic(step, self.rollout.poses[step], speed))

    def arrive(self, step: int, pose: Array, speed: float) -> None:
        rollout = self.rollout
        rollout.poses[step] = pose
        rollout.speeds.append(float(speed))
        rollout.boxes.append(self.traffic(step, pose, speed))
        if reason := rollout.scene.out_of_range(step, pose):
            rollout.poses, rollout.out_of_range = rollout.poses[: step + 1], reason

    def frames(self, step: int) -> list[Frame]:
        """Those that the driver asks for, however often it plans. Each is rendered once."""
        shown = sorted({max(step - round(age_s / STEP_S), 0) for age_s in self.frame_ages_s})
        self.seen = {then: frames for then, frames in self.seen.items() if then >= shown[0]}
        for then in sorted(set(shown) - self.seen.keys()):
            pose, boxes = self.rollout.poses[then], self.rollout.boxes[then]
            self.seen[then] = [
                Frame(float(self.times_s[then]), camera(then, pose, boxes), name)
                for name, camera in self.cameras.items()
            ]
        return [frame for then in shown for frame in self.seen[then]]

    def situation(self, step: int, speed: float) -> Situation:
        pose, route = self.rollout.poses[step], self.drive.route
        self.progress_m = route_progress(route, pose, self.progress_m)
        now_s, frames = float(self.times_s[step]), self.frames(step)
        recent = slice(max(step - round(TRAIL_S / STEP_S), 0), step)
        trail = np.column_stack([self.times_s[recent], self.rollout.poses[recent]])
        return Situation(now_s, pose, speed, route, self.progress_m, frames, self.drive, trail)


def simulate(scenes: Sequence[Scene], driver: Driver, config: SimulatorConfig) -> list[Rollout]:
    """Drives every scene to its end, with one call of the driver per replanning for all."""
    takeover, period = round(config.warm_up_s / STEP_S), max(1, round(config.replan_s / STEP_S))
    egos = [_Ego(scene, takeover, driver) for scene in scenes]
    vehicles = _as_recorded(egos, takeover)
    aim_times_s = LOOK_AHEAD_S + np.arange(period) * STEP_S
    aims = np.zeros((period, len(egos), 2))
    for step in range(takeover, max(len(ego.times_s) for ego in egos) - 1):
        driving = {row: ego for row, ego in enumerate(egos) if step + 1 < len(ego.rollout.poses)}
        if not driving:
            break
        plan_age = (step - takeover) % period
        if plan_age == 0:
            situations = [ego.situation(step, vehicles.speed[row]) for row, ego in driving.items()]
            for row, plan in zip(driving, driver.plan(situations), strict=True):
                egos[row].rollout.plans[step] = plan
                aims[:, row] = to_world(plan.at(aim_times_s)[:, :2], vehicles.pose[row])
        vehicles = track(vehicles, aims[plan_age])
        for row, ego in driving.items():
            ego.arrive(step + 1, vehicles.pose[row], vehicles.speed[row])
    return [ego.rollout for ego in egos]


def _as_recorded(egos: Sequence[_Ego], step: int) -> Bicycle:
    poses = np.array([ego.rollout.poses[step : step + 2] for ego in egos])
    speeds = np.array([ego.drive.speed_at(ego.times_s[step]) for ego in egos])
    wheelbases_m = np.array([ego.drive.vehicle.wheelbase_m for ego in egos])
    curvatures = (poses[:, 1, 2] - poses[:, 0, 2]) / STEP_S / np.maximum(speeds, 1.0)
    return Bicycle(poses[:, 0], speeds, np.arctan(curvatures * wheelbases_m), wheelbases_m)
