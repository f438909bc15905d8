"""Bounds on smoothed acceleration, jerk and turning, within a rollout and between two."""

from functools import cache
from math import factorial

import numpy as np

from roadworks.errors import UsageError
from roadworks.scene.geometry import Array, interpolate
from roadworks.scoring.pdm.scene import (
    FRAME_S,
    HISTORY_TIMES_S,
    STEP_S,
    STEPS,
    STEPS_PER_FRAME,
    PdmScene,
    State,
)

COMFORT_BOUNDS = {
    "longitudinal_acceleration": (-4.05, 2.40),
    "lateral_acceleration": (-4.89, 4.89),
    "jerk": (-8.37, 8.37),
    "longitudinal_jerk": (-4.13, 4.13),
    "yaw_acceleration": (-1.93, 1.93),
    "yaw_rate": (-0.95, 0.95),
}
_MAX_RMS_CHANGE = np.array([0.7, 0.5, 0.1, 0.1])  # acceleration, jerk, yaw rate and acceleration
_ACCELERATION_WINDOW, _JERK_WINDOW, _YAW_WINDOW = 8, 15, 5  # samples
# NAVSIM leaves out the sample at -0.1 s, and treats the rest as evenly spaced all the same.
_PAST_TIMES_S = np.arange(-15, -1) * STEP_S


def comfort_checks(states: Array) -> Array:
    """v1: flags (N, 6) for rollouts (N, 41, 11), in the order of `COMFORT_BOUNDS`."""
    return _checks(_signals(states, states[..., State.AX]), STEPS, STEPS)


def history_comfort_checks(states: Array, scene: PdmScene) -> Array:
    """v2: as `comfort_checks`, with the ego's logged past put before each rollout."""
    logged = np.pad(scene.history.astype(float), [(0, 0), (0, len(State) - 7)])
    logged[:, State.YAW] = np.unwrap(logged[:, State.YAW])
    past = interpolate(_PAST_TIMES_S, HISTORY_TIMES_S, logged)
    # Not the acceleration of the centre, but what NAVSIM takes for it.
    turning = states[..., State.YAW_RATE] ** 2 + states[..., State.YAW_ACCELERATION]
    longitudinal = states[..., State.AX] + scene.vehicle.axle_to_centre_m * turning
    before = _signals(past[None], past[None, :, State.AX]).repeat(len(states), axis=1)
    signals = np.concatenate([before, _signals(states, longitudinal)], axis=-1)
    return _checks(signals, _ACCELERATION_WINDOW, _JERK_WINDOW)


def extended_comfort(states: Array, earlier_states: Array, gap_s: float = FRAME_S) -> Array:
    """1 where a rollout (N, 41, 11) feels like the one planned `gap_s` earlier, else 0."""
    shift = round(gap_s / STEP_S)
    if not 0 < shift <= STEPS_PER_FRAME:
        raise UsageError(f"Extended comfort compares plans up to 0.5 s apart, not {gap_s} s.")
    change = _felt(states[:, :-shift]) - _felt(earlier_states[:, shift:])
    return np.asarray((np.sqrt((change**2).mean(axis=-1)) <= _MAX_RMS_CHANGE).all(axis=-1), float)


def _signals(states: Array, longitudinal: Array) -> Array:
    """(4, N, T): longitudinal, lateral and total acceleration, and heading."""
    lateral, yaws = states[..., State.AY], states[..., State.YAW]
    return np.stack([longitudinal, lateral, np.hypot(states[..., State.AX], lateral), yaws])


def _checks(signals: Array, window: int, jerk_window: int) -> Array:
    longitudinal, lateral, total, yaws = signals
    yaws = np.unwrap(yaws)
    bounded = (
        _filtered(longitudinal, window),
        _filtered(lateral, window),
        _jerk(total, jerk_window),
        _jerk(longitudinal, jerk_window),
        _filtered(yaws, _YAW_WINDOW, derivative=2, degree=3),
        _filtered(yaws, _YAW_WINDOW, derivative=1),
    )
    within = [
        ((low < signal) & (signal < high)).all(axis=-1)
        for signal, (low, high) in zip(bounded, COMFORT_BOUNDS.values(), strict=True)
    ]
    return np.stack(within, axis=-1)


def _felt(states: Array) -> Array:
    """(N, 4, T), in the order of `_MAX_RMS_CHANGE`."""
    _, _, acceleration, yaws = _signals(states, states[..., State.AX])
    yaws = np.unwrap(yaws)
    signals = (
        _filtered(acceleration, _ACCELERATION_WINDOW),
        _jerk(acceleration, _JERK_WINDOW),
        _filtered(yaws, _YAW_WINDOW, derivative=1),
        _filtered(yaws, _YAW_WINDOW, derivative=2),
    )
    return np.stack(signals, axis=1)


def _jerk(acceleration: Array, window: int) -> Array:
    return _filtered(_filtered(acceleration, _ACCELERATION_WINDOW), window, derivative=1)


def _filtered(signals: Array, window: int, derivative: int = 0, degree: int = 2) -> Array:
    matrix = _savitzky_golay(signals.shape[-1], window, derivative, degree)
    return np.asarray(np.round(np.ascontiguousarray(signals) @ matrix, 8))


@cache
def _savitzky_golay(samples: int, window: int, derivative: int, degree: int) -> Array:
    """The filter as a matrix (inputs, outputs), so that a whole batch takes one product."""
    matrix = np.zeros((samples, samples))
    for output in range(samples):
        start = min(max(output - (window - 1) // 2, 0), samples - window)
        at_an_end = not window // 2 <= output < samples - window // 2
        # Away from the ends, a window of even length is evaluated half a sample late.
        at = output - start if at_an_end else (window - 1) / 2
        fit = np.linalg.pinv(np.vander(np.arange(window) - at, degree + 1, increasing=True))
        matrix[start : start + window, output] = fit[derivative]
    return np.asarray(matrix * factorial(derivative) / STEP_S**derivative)
