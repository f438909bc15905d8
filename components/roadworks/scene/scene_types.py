"""Sorts a stretch of any log by what the recorded ego does in it. No policy has a say."""

from typing import Literal

import numpy as np

from roadworks.scene.drive import Drive

SceneType = Literal["stationary", "slow", "urban", "fast", "turns"]

_STATIONARY_MPS, _SLOW_MPS, _URBAN_MPS = 0.5, 4.0, 14.0
_TURN_DEG = 30.0
_SAMPLES = 41


def type_of_scene(drive: Drive, start_s: float, end_s: float) -> SceneType:
    times_s = np.linspace(start_s, min(end_s, drive.duration_s), _SAMPLES)
    speed = np.abs(np.interp(times_s, drive.times_s, drive.speeds)).mean()
    if speed < _STATIONARY_MPS:
        return "stationary"
    if np.degrees(np.ptp(drive.poses_at(times_s)[:, 2])) >= _TURN_DEG:
        return "turns"
    return "slow" if speed < _SLOW_MPS else "urban" if speed < _URBAN_MPS else "fast"
