"""From sub-scores to one number: for a plan, and for a split that is run in two stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from roadworks.errors import UsageError
from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.rules import Verdict
from roadworks.scoring.pdm.scene import Version

MULTIPLIERS = {"v1": ("nc", "dac"), "v2": ("nc", "dac", "ddc", "tlc")}
WEIGHTS = {
    "v1": {"ep": 5.0, "ttc": 5.0, "comfort": 2.0},
    "v2": {"ep": 5.0, "ttc": 5.0, "lk": 2.0, "hc": 2.0, "ec": 2.0},
}
_LEAST_PROGRESS_M = 5.0  # up to which any progress is enough
_FOLLOW_UP_VARIANCE_M2 = 0.1
_LEAST_WEIGHT = 1e-8


def total_score(parts: Mapping[str, Array], version: Version) -> Array:
    """PDMS or EPDMS (N,). A sub-score that is undefined is left out, with its weight."""
    weights = np.array(list(WEIGHTS[version].values()))
    weighted = np.stack([parts[name] for name in WEIGHTS[version]], axis=-1) * weights
    mean = np.nansum(weighted, axis=-1) / (~np.isnan(weighted) @ weights)
    return np.asarray(_multiplier(parts, version) * mean)


def earned_progress_m(verdict: Verdict, version: Version) -> Array:
    """Progress (N,) as it counts when it sets the bar for others."""
    return np.asarray(verdict.progress_m * _multiplier(verdict.parts, version))


def ego_progress(verdict: Verdict, rival_m: ArrayLike, version: Version) -> Array:
    """EP (N,): progress as a share of the rival's earned progress, or of its own if greater."""
    earned_m = earned_progress_m(verdict, version)
    bar_m = np.maximum(earned_m, rival_m)
    counts, divisor_m = bar_m > _LEAST_PROGRESS_M, np.maximum(bar_m, _LEAST_PROGRESS_M)
    if version == "v1":
        return np.where(counts, earned_m / divisor_m, _multiplier(verdict.parts, version) > 0)
    return np.where(counts, np.minimum(verdict.progress_m / divisor_m, 1.0), 1.0)


def _multiplier(parts: Mapping[str, Array], version: Version) -> Array:
    return np.asarray(np.nanprod([parts[name] for name in MULTIPLIERS[version]], axis=0))


@dataclass(frozen=True)
class Branch:
    """An original scene, and the F synthetic scenes that start where a plan for it might end."""

    score: float
    endpoint: Array  # (2,): the last point of the plan, not of its rollout, in the map's frame
    follow_up_starts: Array  # (F, 2) of the rear axle
    follow_up_scores: Array  # (F,)

    def __post_init__(self) -> None:
        count = len(self.follow_up_scores)
        if count == 0 or np.shape(self.follow_up_starts) != (count, 2):
            raise UsageError("A branch needs follow-up scenes, each with a score and a start.")

    @property
    def weights(self) -> Array:
        """(F,), by nearness to the endpoint. They are equal once all starts are some 2 m off."""
        squared_m2 = (np.subtract(self.follow_up_starts, self.endpoint) ** 2).sum(axis=1)
        weights = np.exp(-squared_m2 / (2 * _FOLLOW_UP_VARIANCE_M2))
        if not weights.sum() > _LEAST_WEIGHT:
            weights = np.ones(len(weights))
        return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class TwoStageScore:
    combined: float
    stage_one: float
    stage_two: float


def two_stage_score(groups: Sequence[tuple[Branch, Branch]]) -> TwoStageScore:
    """The score of a split. A group is a scene and the one 0.5 s before it.

    All three are NaN without groups, and a missing score makes those that depend on it NaN.
    """
    if not groups:
        return TwoStageScore(np.nan, np.nan, np.nan)
    branches = [branch for group in groups for branch in group]
    first = np.array([branch.score for branch in branches])
    second = np.array([branch.weights @ branch.follow_up_scores for branch in branches])
    return TwoStageScore(float((first * second).mean()), float(first.mean()), float(second.mean()))
