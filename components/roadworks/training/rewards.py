"""The PDM score as a reward: what plans earn in training scenes, and which scenes are hard."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from roadworks.policies.vital.config import HardScenesConfig
from roadworks.scene.drive import Drive
from roadworks.scene.geometry import Array
from roadworks.scoring import pdm


@dataclass(frozen=True)
class Rewards:
    scores: Array  # (M, N) from 0 to 1, and NaN for a moment that cannot be scored
    unscorable: Counter[str]


def rewards_of(drive: Drive, times_s: Array, plans: Array) -> Rewards:
    """Of `plans` (M, N, 8, 3) at `PLAN_TIMES_S`, N for each of M moments of a drive."""
    found = Rewards(np.full(plans.shape[:2], np.nan), Counter())
    lane_map = pdm.lane_map_of(drive.road) if drive.road else None
    for moment, time_s in enumerate(times_s):
        try:
            scene = pdm.scene_from_drive(drive, float(time_s), lane_map)
        except pdm.Unscorable as fault:
            found.unscorable[fault.reason] += 1
        else:
            found.scores[moment] = pdm.Scorer(scene, "v1").score(plans[moment]).total
    return found


def split_scenes(
    scores: Array, trains: Array, search: HardScenesConfig, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Which of M scenes are hard, and which are anchors. Every held-out one is either.

    `scores` (M, 1 + G) are the planner's and then those of the tries.
    """
    hard = scores[:, 1:].max(axis=1) - scores[:, 0] > search.min_gain
    others = np.flatnonzero(trains & ~hard & np.isfinite(scores[:, 0]))
    wanted = math.ceil(search.anchors_per_hard_scene * max((hard & trains).sum(), 1))
    anchors = ~trains & ~hard
    anchors[rng.permutation(others)[:wanted]] = True
    return hard, anchors
