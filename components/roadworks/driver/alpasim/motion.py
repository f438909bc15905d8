"""Between AlpaSim's poses in space and ours in the plane.

AlpaSim's *rig* frame is our ego frame with z up. Its *local* frame is fixed for a scene.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from roadworks.driver.alpasim.protocol import Message, Refusal, messages
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array

US_PER_S = 1_000_000
_STEP_US = 100_000
_CONTROLLER_HORIZON_US = 2_000_000


@dataclass(frozen=True)
class EgoState:
    """The rig in the local frame."""

    time_us: int
    position: Array  # (3,) in m
    rotation: Rotation
    speed: float  # m/s

    @property
    def pose(self) -> Array:
        """(3,) x, y, yaw."""
        ahead = self.rotation.apply([1.0, 0.0, 0.0])
        return np.array([*self.position[:2], np.arctan2(ahead[1], ahead[0])])


def vector(vec: Message) -> Array:
    return np.array([vec.x, vec.y, vec.z])


def read_state(stamped: Message, dynamics: Message | None, before: EgoState | None) -> EgoState:
    """Without `dynamics`, the speed is that since the state `before`."""
    time_us, position, quat = stamped.timestamp_us, vector(stamped.pose.vec), stamped.pose.quat
    xyzw = np.array([*vector(quat), quat.w])
    if dynamics is not None:
        velocity = vector(dynamics.linear_velocity)
    elif before is not None:
        velocity = (position - before.position) / (time_us - before.time_us) * US_PER_S
    else:
        velocity = np.zeros(3)
    if not np.isfinite([*position, *xyzw, *velocity]).all() or not xyzw.any():
        raise Refusal(f"The ego's state at {time_us} us is not finite, or has no rotation.")
    # The length, because a rollout's first velocities come in the local frame, not the rig's.
    return EgoState(time_us, position, Rotation.from_quat(xyzw), float(np.hypot(*velocity[:2])))


def write_trajectory(plan: Plan, origin: EgoState, now_us: int) -> Message:
    """What is left of a plan that was made at `origin`, in the local frame, from now on.

    It lies in the rig's own plane, so that on a slope the controller sees it unshortened.
    """
    age_us = now_us - origin.time_us
    left_us = max(round(plan.times_s[-1] * US_PER_S) - age_us, _CONTROLLER_HORIZON_US)
    ahead_us = range(0, left_us + 1, _STEP_US)
    poses = plan.at((age_us + np.array(ahead_us)) / US_PER_S)
    positions = origin.position + origin.rotation.apply(poses * [1, 1, 0])
    rotations = origin.rotation * Rotation.from_rotvec(poses * [0, 0, 1])
    trajectory = messages.Trajectory()
    for after_us, xyz, xyzw in zip(ahead_us, positions, rotations.as_quat(), strict=True):
        pose = {"vec": _by_axis(xyz), "quat": _by_axis(xyzw)}
        trajectory.poses.add(timestamp_us=now_us + after_us, pose=pose)
    return trajectory


def _by_axis(values: Array) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))
