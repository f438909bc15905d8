"""What a policy should predict at a moment of a drive. NaN marks what the log does not tell."""

import numpy as np
from scipy.interpolate import make_smoothing_spline

from roadworks.scene.birds_eye import BirdsEye
from roadworks.scene.config import LabelConfig
from roadworks.scene.drive import Boxes, Drive
from roadworks.scene.geometry import Array, interpolate, to_local

_SMOOTHING = 0.02  # s³; flattens what is quicker than about 1 s
_SHORTEST_SPLINE = 5
_MAX_CURVATURE = 0.33  # 1/m
_STANDING_SPEED = 0.6  # m/s


class Labeller:
    def __init__(self, drive: Drive, config: LabelConfig) -> None:
        self._drive, self._birds_eye = drive, BirdsEye(drive.road, config.birds_eye)
        self._step_s = config.waypoint_step_s
        self._times_s = np.arange(config.waypoints + 1) * config.waypoint_step_s  # from now
        self._arc_m = np.arange(1, config.path_points + 1) * config.path_step_m
        self._speed_and_yaw = np.column_stack([drive.speeds, drive.poses[:, 2]])
        if len(drive.times_s) >= _SHORTEST_SPLINE:
            spline = make_smoothing_spline(drive.times_s, self._speed_and_yaw, lam=_SMOOTHING)
            self._speed_and_yaw = spline(drive.times_s)

    def motion(self, now_s: Array) -> dict[str, Array]:
        """`waypoints` (M, K, 3), `actions` (M, K, 2) and `path` (M, Q, 3), in each ego frame."""
        drive, times_s = self._drive, now_s[:, None] + self._times_s
        poses, logged = drive.poses_at(times_s), drive.covers(times_s[:, 1:, None])
        progress_m = np.interp(now_s, drive.times_s, drive.route_progress_m)
        path = to_local(drive.route.poses_at(progress_m[:, None] + self._arc_m), poses[:, :1])
        path[..., 2] = np.unwrap(np.insert(path[..., 2], 0, 0.0, axis=1))[:, 1:]
        return {
            "waypoints": np.where(logged, to_local(poses[:, 1:], poses[:, :1]), np.nan),
            "actions": np.where(logged, self._actions(times_s), np.nan),
            "path": path,
        }

    def _actions(self, times_s: Array) -> Array:
        """Acceleration (m/s²) and curvature (1/m), held from each time to the next."""
        states = interpolate(times_s, self._drive.times_s, self._speed_and_yaw)
        speeds, yaws = states[..., 0], states[..., 1]
        mean_speeds = (speeds[:, 1:] + speeds[:, :-1]) / 2
        curvatures = np.diff(yaws) / self._step_s / np.maximum(mean_speeds, _STANDING_SPEED)
        curvatures = curvatures.clip(-_MAX_CURVATURE, _MAX_CURVATURE)
        moving = mean_speeds >= _STANDING_SPEED
        return np.stack([np.diff(speeds) / self._step_s, curvatures * moving], axis=-1)

    def semantics(self, pose: Array, boxes: Boxes | None) -> Array:
        return self._birds_eye.classes(pose, boxes)

    def boxes(self, pose: Array, boxes: Boxes | None) -> Array:
        """(N, 7) for those on the grid: x, y, yaw, length, width, speed, class."""
        if not boxes:
            return np.empty((0, 7))
        poses = to_local(boxes.poses, pose)
        rows = np.column_stack([poses, boxes.sizes[:, :2], boxes.speeds, boxes.classes])
        return rows[self._birds_eye.grid.holds(poses)]
