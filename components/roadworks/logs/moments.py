"""Chooses the moments of a log that become training samples or open-loop scenes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from roadworks.scene.drive import TIME_TOLERANCE_S, Drive
from roadworks.scene.geometry import Array, nearest, wrap_angle

_FASTEST_SPEED = 55.0  # m/s: anything faster is a jump in localisation
_LONGEST_GAP_S = 0.55
_KINK_REACH_M = 60.0


@dataclass(frozen=True)
class Window:
    """How much of the recording a moment needs around it, and how far ahead it looks."""

    past_s: float
    min_future_s: float
    horizon_s: float


def choose_moments(
    drive: Drive,
    frame_times_s: Array,
    rate_hz: float,
    window: Window,
    max_route_kink_deg: float | None = None,
) -> tuple[list[int], Counter[str]]:
    """Indices of the usable frames, and a count of the others by reason."""
    chosen, rejected = [], Counter[str]()
    if len(frame_times_s) == 0:
        return [], rejected
    steps_s = np.diff(drive.times_s)
    speeds = np.linalg.norm(np.diff(drive.poses[:, :2], axis=0), axis=1) / steps_s
    ticks_s = np.arange(frame_times_s[0], frame_times_s[-1] + TIME_TOLERANCE_S, 1 / rate_hz)
    for frame in np.unique(nearest(frame_times_s, ticks_s)):
        now_s = float(frame_times_s[frame])
        ahead = (drive.times_s[1:] > now_s) & (drive.times_s[:-1] < now_s + window.horizon_s)
        if now_s - window.past_s < max(frame_times_s[0], 0.0) - TIME_TOLERANCE_S:
            rejected["too near the start of its log"] += 1
        elif not drive.covers(now_s + window.min_future_s):
            rejected["too near the end of its log"] += 1
        elif (speeds[ahead] > _FASTEST_SPEED).any():
            rejected["a jump in position"] += 1
        elif (steps_s[ahead] > _LONGEST_GAP_S).any():
            rejected["a gap in the ego states"] += 1
        elif max_route_kink_deg and _sharpest_kink_deg(drive, now_s) > max_route_kink_deg:
            rejected["a kink in the route"] += 1
        else:
            chosen.append(int(frame))
    return chosen, rejected


def _sharpest_kink_deg(drive: Drive, now_s: float) -> float:
    yaws = drive.route.poses_at(drive.progress_at(now_s) + np.arange(_KINK_REACH_M + 1))[:, 2]
    return float(np.degrees(np.nan_to_num(np.abs(wrap_angle(np.diff(yaws)))).max()))
