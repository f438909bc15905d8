"""What the car does with a plan: an LQR controller steers a kinematic bicycle along it.

Only this rollout is scored, never the plan itself.
"""

import math
from functools import cache

import numpy as np
from numba import njit

from roadworks.scene.geometry import Array, interpolate, to_world
from roadworks.scoring.pdm.scene import PLAN_TIMES_S, STEP_S, STEPS, State

_MOVES = STEPS - 1
_HORIZON = 10  # steps that the controller looks ahead

_ACCELERATION_PENALTY = 1e-4
_CURVATURE_RATE_PENALTY = 1e-2
_FIRST_CURVATURE_PENALTY = 1e-10

_STOPPING_SPEED = 0.2  # m/s
_STOPPING_GAIN = 0.5
_SPEED_GAIN = 10 / 11  # one-step LQR over 1 s, with Q = 10 and R = 1
_HEADING_WEIGHT = 10.0  # lateral error and steering rate weigh 1

_ACCELERATION_RESPONSE = STEP_S / (STEP_S + 0.2)  # first-order lags
_STEERING_RESPONSE = STEP_S / (STEP_S + 0.05)
_MAX_STEERING_RAD = math.pi / 3


def targets_of(plans: Array, pose: Array) -> Array:
    """Plans (N, 8, 3) in the frame of `pose`, as map-frame poses (N, 41, 3) at 10 Hz."""
    knots = np.concatenate([np.zeros((len(plans), 1, 3)), plans], axis=1)
    knots[..., 2] = np.unwrap(knots[..., 2], axis=1)
    return to_world(_resampling() @ knots, pose)


def roll_out(targets: Array, start: Array, wheelbase_m: float) -> Array:
    """States (N, 41, 11) that follow targets (N, 41, 3), from a logged state (7,).

    The wheels start straight, even in a turn.
    """
    states = np.zeros((len(targets), STEPS, len(State)))
    states[:, 0, : len(start)] = start
    _follow(np.ascontiguousarray(targets, dtype=float), _speed_fit(), float(wheelbase_m), states)
    return states


@cache
def _resampling() -> Array:
    """(41, 9): linear interpolation from the plan's times to the rollout's."""
    knots_s = np.r_[0.0, PLAN_TIMES_S]
    return interpolate(np.arange(STEPS) * STEP_S, knots_s, np.eye(len(knots_s)))


@cache
def _speed_fit() -> Array:
    """(40, 40): from the distances between a target's poses to smooth speeds."""
    accelerations = np.diff(np.eye(_MOVES), axis=0) / STEP_S
    # Meant as a penalty on jerk, but NAVSIM's is one only in its last term.
    penalised = np.vstack([accelerations[:-2], accelerations[-1] - accelerations[-2]])
    normal = STEP_S**2 * np.eye(_MOVES) + _ACCELERATION_PENALTY * penalised.T @ penalised
    return np.asarray(STEP_S * np.linalg.inv(normal))


@njit(cache=True)
def _wrapped(angle: float) -> float:
    return angle - 2 * math.pi * np.rint(angle / (2 * math.pi))  # type: ignore[no-any-return]


@njit(cache=True)
def _fit_curvatures(target: Array, speeds: Array) -> Array:
    """The curvatures (40,) that best explain a target's turns, with a penalty on their rate.

    Each curvature is tied only to its neighbours, so one sweep back and one forth solve the
    least-squares problem, and stay accurate for a target that stands still.
    """
    tie = _CURVATURE_RATE_PENALTY / STEP_S**2
    # From move i on, a curvature K costs quadratic[i] * K**2 - 2 * linear[i] * K.
    quadratic, linear = np.zeros(_MOVES + 1), np.zeros(_MOVES + 1)
    for i in range(_MOVES - 1, -1, -1):
        distance_m, passed_on = STEP_S * speeds[i], tie / (tie + quadratic[i + 1])
        turn = _wrapped(target[i + 1, 2] - target[i, 2])
        quadratic[i] = distance_m**2 + passed_on * quadratic[i + 1]
        linear[i] = distance_m * turn + passed_on * linear[i + 1]
    curvatures = np.empty(_MOVES)
    curvatures[0] = linear[0] / (quadratic[0] + _FIRST_CURVATURE_PENALTY)
    for i in range(1, _MOVES):
        curvatures[i] = (tie * curvatures[i - 1] + linear[i]) / (tie + quadratic[i])
    return curvatures


@njit(cache=True)
def _steering_rate(
    left_m: float,
    yaw_error: float,
    speed: float,
    acceleration: float,
    steering: float,
    curvatures: Array,
    wheelbase_m: float,
) -> float:
    """The rate which, held for the horizon, best removes the errors at its end."""
    left_gain = yaw_gain = steering_gain = 0.0
    for ahead in range(_HORIZON):
        distance_m = STEP_S * (speed + acceleration * ahead * STEP_S)
        curvature = curvatures[min(ahead, len(curvatures) - 1)]
        left_m += distance_m * yaw_error
        yaw_error += distance_m * (steering / wheelbase_m - curvature)
        left_gain += distance_m * yaw_gain
        yaw_gain += distance_m * steering_gain / wheelbase_m
        steering_gain += STEP_S
    pull = left_gain * left_m + _HEADING_WEIGHT * yaw_gain * _wrapped(yaw_error)
    return -pull / (left_gain**2 + _HEADING_WEIGHT * yaw_gain**2 + 1)


@njit(cache=True)
def _advance(
    state: Array, acceleration: float, steering_rate: float, wheelbase_m: float, out: Array
) -> None:
    """One step of the bicycle, given what the controller asks for."""
    yaw, speed, steering = state[State.YAW], state[State.VX], state[State.STEERING]
    out[State.X] = state[State.X] + STEP_S * speed * math.cos(yaw)
    out[State.Y] = state[State.Y] + STEP_S * speed * math.sin(yaw)
    out[State.YAW] = _wrapped(yaw + STEP_S * speed * math.tan(steering) / wheelbase_m)

    lagging = state[State.AX]
    acceleration = lagging + _ACCELERATION_RESPONSE * (acceleration - lagging)
    speed += STEP_S * acceleration
    steering_rate *= _STEERING_RESPONSE
    steering = min(max(steering + STEP_S * steering_rate, -_MAX_STEERING_RAD), _MAX_STEERING_RAD)
    yaw_rate = speed * math.tan(steering) / wheelbase_m
    out[State.VX], out[State.AX] = speed, acceleration
    out[State.STEERING], out[State.STEERING_RATE] = steering, steering_rate
    out[State.YAW_RATE] = yaw_rate
    out[State.YAW_ACCELERATION] = (yaw_rate - state[State.YAW_RATE]) / STEP_S


@njit(cache=True)
def _follow(targets: Array, speed_fit: Array, wheelbase_m: float, states: Array) -> None:
    for row in range(len(targets)):
        target = targets[row]
        cos, sin = np.cos(target[:, 2]), np.sin(target[:, 2])
        speeds = np.zeros(_MOVES)
        for i in range(_MOVES):
            dx, dy = target[i + 1, 0] - target[i, 0], target[i + 1, 1] - target[i, 1]
            for j in range(_MOVES):
                speeds[j] += speed_fit[i, j] * (dx * cos[i] + dy * sin[i])  # it is symmetric
        curvatures = _fit_curvatures(target, speeds)

        for k in range(_MOVES):
            state = states[row, k]
            speed, wanted = state[State.VX], speeds[min(k + _HORIZON, _MOVES - 1)]
            if wanted <= _STOPPING_SPEED and speed <= _STOPPING_SPEED:
                acceleration, steering_rate = _STOPPING_GAIN * (wanted - speed), 0.0
            else:
                acceleration = _SPEED_GAIN * (wanted - speed)
                dx, dy = state[State.X] - target[k, 0], state[State.Y] - target[k, 1]
                steering_rate = _steering_rate(
                    dy * cos[k] - dx * sin[k],
                    _wrapped(state[State.YAW] - target[k, 2]),
                    speed,
                    acceleration,
                    state[State.STEERING],
                    curvatures[k:],
                    wheelbase_m,
                )
            _advance(state, acceleration, steering_rate, wheelbase_m, states[row, k + 1])
