"""The one way from pixels to a policy's input, for the cache and for every benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from roadworks.errors import RoadworksError
from roadworks.scene.config import HISTORY_AGES_S, ObservationConfig
from roadworks.scene.drive import TIME_TOLERANCE_S
from roadworks.scene.driving import Frame
from roadworks.scene.geometry import Array, Polyline, interpolate, nearest, shifted, to_local

_PAST_FRAME_REACH_S = 0.5


@dataclass(frozen=True)
class Observation:
    image: Array  # (3, views * H, W) uint8 RGB: camera by camera, each oldest first
    speed: float  # m/s
    target_points: Array  # (P, 2) in m, ego frame; NaN where the route has ended
    history: Array  # (T, 3): poses in the ego frame, at `HISTORY_AGES_S` before now


def resize_frame(frame: Array, config: ObservationConfig) -> Array:
    """The whole frame (H, W, 3), with no crop and no undistortion, whatever the lens."""
    return cv2.resize(frame, (config.width_px, config.height_px), interpolation=cv2.INTER_LINEAR)


def pick_frames(times_s: Array, config: ObservationConfig) -> Array:
    """Indices of the frames to stack, the last of `times_s` being now.

    The current frame stands in for a past one that is missing.
    """
    wanted_s = times_s[-1] - np.array([*config.past_s, 0.0])
    picked = nearest(times_s, wanted_s)
    in_reach = np.abs(times_s[picked] - wanted_s) < _PAST_FRAME_REACH_S + TIME_TOLERANCE_S
    return np.where(in_reach, picked, len(times_s) - 1)


def stack_frames(resized: Sequence[Array]) -> Array:
    return np.concatenate(resized).transpose(2, 0, 1)


def stack_views(frames: Sequence[Frame], config: ObservationConfig) -> Array:
    """An observation's image, from a `Situation`'s frames."""
    views = []
    for camera in config.cameras:
        if not (own := [frame for frame in frames if frame.camera == camera]):
            raise RoadworksError(f"The policy needs the {camera} camera, and got no frame of it.")
        picked = pick_frames(np.array([frame.time_s for frame in own]), config)
        views += [resize_frame(own[row].image, config) for row in picked]
    return stack_frames(views)


def target_points(
    route: Polyline, progress_m: float, pose: Array, config: ObservationConfig
) -> Array:
    return to_local(route.points_at(progress_m + np.array(config.target_distances_m)), pose)


def ego_history(trail: Array, time_s: float, pose: Array, speed: float) -> Array:
    """From a `Situation`'s trail. Before it starts, the ego came straight, at its speed of now."""
    reach_s = HISTORY_AGES_S[0]
    known = np.vstack([trail[trail[:, 0] < time_s - TIME_TOLERANCE_S], [time_s, *pose]])
    known = np.vstack([[known[0, 0] - reach_s, *shifted(known[0, 1:], -speed * reach_s)], known])
    poses = to_local(known[:, 1:], pose)
    poses[:, 2] = np.unwrap(poses[::-1, 2])[::-1]  # a simulator's yaw may wrap
    return interpolate(time_s - np.array(HISTORY_AGES_S), known[:, 0], poses)
