"""What to do instead: the gentlest way back to the recording that holds in the simulator."""

import numpy as np

from roadworks.mining.branches import branches
from roadworks.mining.config import RecoveriesConfig
from roadworks.mining.failure import Failure, Lesson
from roadworks.scene.drive import Drive
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array, Polyline, interpolate, shifted, to_local, wrap_angle

_RUN_OUT_S, _RUN_OUT_M = 60.0, 200.0  # the recording goes straight on after its end
_SEARCH_M = 60.0
_STEERING_SHARE = 1 / 3  # of the time constant: a driver gets back in lane sooner than back in time
_SHORTEST_SWERVE_M = 2.0
_WIDEST_ANGLE_RAD = 1.0


def recoveries(failure: Failure, times_s: Array, config: RecoveriesConfig) -> list[Lesson]:
    rollout, lessons = failure.rollout, []
    for step in failure.steps_before(config):
        state = rollout.scene.times_s[step], rollout.poses[step], rollout.speeds[step]
        for settle_s in sorted(config.settle_s, reverse=True):
            plan = rejoining(rollout.scene.drive, *state, times_s, settle_s)
            if next(branches(rollout, step, [plan], config.horizon_s)).certified:
                lessons.append(Lesson(step, plan))
                break
    return lessons


def rejoining(
    drive: Drive, now_s: float, pose: Array, speed: float, times_s: Array, settle_s: float
) -> Plan:
    """Gaps along and across the recorded path die away as a critically damped spring's would.

    An ego that is early falls back. One that is late does not catch up, since it cannot see how
    late it is: it does what the recording did at that place.
    """
    run_out_m = max(drive.speeds[-1] * _RUN_OUT_S, _RUN_OUT_M)
    poses = np.r_[drive.poses, [shifted(drive.poses[-1], run_out_m)]]
    arcs_m = np.r_[0.0, np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1).cumsum()]
    clock_s = np.r_[drive.times_s, drive.duration_s + run_out_m / max(drive.speeds[-1], 1e-3)]
    due_m = np.interp(now_s, clock_s, arcs_m)
    window_m = due_m - _SEARCH_M, due_m + _SEARCH_M
    [arc_m], [left_m] = Polyline(poses[:, :2]).project(pose[None, :2], window_m)

    then_s = min(now_s, float(np.interp(arc_m, arcs_m, clock_s)))
    early_m, faster = arc_m - np.interp(then_s, clock_s, arcs_m), speed - drive.speed_at(then_s)
    along_m = np.interp(then_s + times_s, clock_s, arcs_m)
    along_m += _dying_away(early_m, faster, times_s, settle_s)[0]
    along_m = np.maximum.accumulate(np.maximum(along_m, arc_m))

    angle = wrap_angle(pose[2] - interpolate(arc_m, arcs_m, poses)[2])
    slope = np.tan(angle.clip(-_WIDEST_ANGLE_RAD, _WIDEST_ANGLE_RAD))
    swerve_m = max(speed * settle_s * _STEERING_SHARE, _SHORTEST_SWERVE_M)
    aside_m, slopes = _dying_away(left_m, slope, along_m - arc_m, swerve_m)
    planned = shifted(interpolate(along_m, arcs_m, poses), left_m=aside_m)
    planned[:, 2] += np.arctan(slopes)
    return Plan(times_s, to_local(planned, pose))


def _dying_away(gap: float, rate: float, at: Array, scale: float) -> tuple[Array, Array]:
    """The gap and its rate of change, after `at`."""
    pull, decay = rate + gap / scale, np.exp(-at / scale)
    return (gap + pull * at) * decay, (rate - pull * at / scale) * decay
