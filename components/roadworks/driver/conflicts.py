"""Whether a plan runs into what the policy has detected, if all that keeps its velocity."""

from collections.abc import Sequence

import numpy as np

from roadworks.driver.config import ClearanceConfig
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array, shifted, to_local

_STEP_S = 0.1
_SLOWEST_APPROACH = 0.1  # m/s


def times_up_to(horizon_s: float, plan: Plan) -> Array:
    """From 0, and no farther than the plan goes."""
    end_s = min(horizon_s, plan.times_s[-1])
    return np.linspace(0.0, end_s, max(round(end_s / _STEP_S), 1) + 1)


def in_conflict(
    plans: Sequence[Plan], boxes: Array, horizon_s: float, ego: ClearanceConfig
) -> Array:
    """(plans,) bool. `boxes` (N, 7) are as in `Batch`, in the plans' frame.

    Only an obstacle that the ego moves towards counts: braking does not shake off a follower.
    """
    times_s, boxes = times_up_to(horizon_s, plans[0]), boxes[np.isfinite(boxes[:, :6]).all(axis=1)]
    poses = np.stack([plan.at(times_s) for plan in plans])
    forward_m = to_local(poses[:, 1:], poses[:, :-1])[..., 0]
    moving = forward_m > _SLOWEST_APPROACH * np.diff(times_s)

    centres = shifted(poses[:, 1:], ego.axle_to_centre_m + ego.ahead_m / 2)
    halves_m = np.array([ego.length_m + ego.ahead_m, ego.width_m + 2 * ego.aside_m]) / 2
    others = shifted(boxes[:, :3], times_s[1:, None] * boxes[:, 5])
    seen = to_local(others, centres[:, :, None])  # (plans, times, N, 3)
    touching = _overlap(halves_m, seen, np.abs(boxes[:, 3:5]) / 2)
    # A follower that keeps its speed would pass through the ego, and come out ahead.
    from_behind = np.logical_or.accumulate(touching & (seen[..., 0] < -halves_m[0]), axis=1)
    return np.asarray((touching & ~from_behind & moving[..., None]).any(axis=(1, 2)))


def _overlap(halves_m: Array, poses: Array, other_halves_m: Array) -> Array:
    """Of a box at the origin with boxes at `poses` (..., N, 3): no side of either parts them."""
    cos, sin = np.abs(np.cos(poses[..., 2:])), np.abs(np.sin(poses[..., 2:]))

    def near(centres: Array, own_m: Array, turned_m: Array) -> Array:
        reach_m = own_m + cos * turned_m + sin * turned_m[..., ::-1]
        return np.asarray((np.abs(centres) <= reach_m).all(axis=-1))

    origin = to_local(np.zeros(2), poses)
    return np.asarray(
        near(poses[..., :2], halves_m, other_halves_m) & near(origin, other_halves_m, halves_m)
    )
