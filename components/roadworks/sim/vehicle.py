"""A kinematic bicycle, and the controller that makes it follow a plan."""

from dataclasses import dataclass

import numpy as np

from roadworks.scene.geometry import Array, to_local

STEP_S = 0.1
LOOK_AHEAD_S = 0.8
_ACCELERATION_LIMITS = (-8.0, 4.0)  # m/s²
_MAX_STEERING_RAD = 0.6
_MAX_STEERING_RATE = 1.0  # rad/s
_SHORTEST_AIM_M = 2.5


@dataclass(frozen=True)
class Bicycle:
    """The state of one vehicle, or of many along the leading axes."""

    pose: Array  # (..., 3) of the rear axle
    speed: Array  # (...) in m/s, never backwards
    steering_rad: Array
    wheelbase_m: Array

    def step(self, acceleration: Array, curvature: Array) -> "Bicycle":
        """The state one step later, given what is asked for in m/s² and 1/m."""
        wanted_rad = _limited(np.arctan(curvature * self.wheelbase_m), _MAX_STEERING_RAD)
        turn_rad = _limited(wanted_rad - self.steering_rad, _MAX_STEERING_RATE * STEP_S)
        steering_rad = self.steering_rad + turn_rad
        speed = np.maximum(self.speed + np.clip(acceleration, *_ACCELERATION_LIMITS) * STEP_S, 0)
        distance_m = (self.speed + speed) / 2 * STEP_S
        yaw_change = distance_m * np.tan(steering_rad) / self.wheelbase_m
        yaw = self.pose[..., 2] + yaw_change / 2
        motion = np.stack([distance_m * np.cos(yaw), distance_m * np.sin(yaw), yaw_change], -1)
        return Bicycle(self.pose + motion, speed, steering_rad, self.wheelbase_m)


def _limited(value: Array, limit: float) -> Array:
    return np.asarray(np.minimum(np.maximum(value, -limit), limit))


def pursuit_curvature(aim: Array) -> Array:
    """The arc to ego-frame points (..., 2). Near points, which are mostly noise, steer less."""
    return np.asarray(2 * aim[..., 1] / np.maximum((aim**2).sum(axis=-1), _SHORTEST_AIM_M**2))


def track(vehicle: Bicycle, aim: Array) -> Bicycle:
    """One step towards being at the world points `aim` (..., 2) in `LOOK_AHEAD_S`."""
    aim = to_local(aim, vehicle.pose)
    distance_m = np.copysign(np.hypot(aim[..., 0], aim[..., 1]), aim[..., 0])
    acceleration = 2 * (distance_m - vehicle.speed * LOOK_AHEAD_S) / LOOK_AHEAD_S**2
    return vehicle.step(acceleration, pursuit_curvature(aim))
