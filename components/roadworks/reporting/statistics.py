"""Means and paired differences, with 95 % intervals over both logs and training seeds.

A table of results has `log`, `scene` and a metric, and may have several seeds and rollouts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from roadworks.errors import UsageError
from roadworks.store.results import Difference

_SCALE = (0.0, 100.0)
TIE = 1e-9


class NotComparable(UsageError):
    """Two results whose difference would mean nothing."""


class Estimate(NamedTuple):
    mean: float | None
    low: float | None
    high: float | None
    scenes: int


class _Variance(NamedTuple):
    """One source's share in the variance of a mean."""

    value: float
    degrees_of_freedom: int


def estimate(table: pd.DataFrame, metric: str) -> Estimate:
    """The mean over scenes. Its interval stops at 0 and at 100 if no score passes them."""
    grid = by_seed(table, metric).dropna()
    if grid.empty:
        return Estimate(None, None, None, 0)
    scenes = grid.mean(axis=1)
    low, high = _interval(scenes, [grid])
    if low is not None and high is not None:
        low = max(low, _SCALE[0]) if grid.min(axis=None) >= _SCALE[0] else low
        high = min(high, _SCALE[1]) if grid.max(axis=None) <= _SCALE[1] else high
    return Estimate(float(scenes.mean()), low, high, len(scenes))


def paired_difference(
    baseline: pd.DataFrame, candidate: pd.DataFrame, metric: str, higher_is_better: bool
) -> Difference:
    """The candidate minus the baseline, scene by scene. Each table holds one policy's rows.

    Raises `NotComparable` unless one scorer gave every seed of both a score on the same scenes.
    """
    if len(scorers := {*baseline.get("scorer", ()), *candidate.get("scorer", ())}) > 1:
        raise NotComparable(f"The scorers differ: {' and '.join(sorted(scorers))}.")
    before, after = grids = by_seed(baseline, metric), by_seed(candidate, metric)
    _require_same_scenes(before, after)
    changes = after.mean(axis=1) - before.mean(axis=1)
    gains = changes if higher_is_better else -changes
    low, high = _interval(changes, grids)
    return Difference(
        metric=metric,
        higher_is_better=higher_is_better,
        baseline=before.mean(axis=None),
        candidate=after.mean(axis=None),
        mean=changes.mean(),
        low=low,
        high=high,
        wins=(gains > TIE).sum(),
        losses=(gains < -TIE).sum(),
        scenes=len(changes),
        logs=changes.index.get_level_values("log").nunique(),
        seeds=(_trained_seeds(baseline), _trained_seeds(candidate)),
    )


def by_seed(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A row for each log and scene, and a column for each seed: the mean of its rollouts."""
    seeds = table["seed"].astype(float).fillna(0).astype(int) if "seed" in table else 0
    rows = table[["log", "scene"]].assign(seed=seeds, score=table[metric].astype(float))
    return rows.groupby(["log", "scene", "seed"])["score"].mean().unstack()


def _trained_seeds(table: pd.DataFrame) -> int:
    """0 for a control, which no seed moves."""
    return int(table["seed"].nunique()) if "seed" in table else 1


def _require_same_scenes(baseline: pd.DataFrame, candidate: pd.DataFrame) -> None:
    if baseline.empty or candidate.empty:
        raise NotComparable(f"The {'baseline' if baseline.empty else 'candidate'} has no scenes.")
    if len(odd := baseline.index.symmetric_difference(candidate.index)):
        raise NotComparable(
            f"The scene lists differ: the baseline has {len(baseline)} scenes and the candidate "
            f"{len(candidate)}. Only one of them has {odd[0][1]}."
        )
    for side, grid in (("baseline", baseline), ("candidate", candidate)):
        if gaps := (~np.isfinite(grid)).any(axis=1).sum():
            raise NotComparable(f"The {side} has no score for {gaps} of {len(grid)} scenes.")


def _interval(
    scenes: pd.Series, grids: Sequence[pd.DataFrame]
) -> tuple[float, float] | tuple[None, None]:
    """Student's t, with Satterthwaite's degrees of freedom. One log gives none."""
    if (logs := scenes.index.get_level_values("log").nunique()) < 2:
        return None, None
    sources = [_Variance(float(_between_logs(scenes)), logs - 1)]
    sources += [_between_seeds(grid) for grid in grids if grid.shape[1] > 1]
    mean, total = float(scenes.mean()), sum(source.value for source in sources)
    if total == 0:
        return mean, mean
    freedom = 1 / sum((one.value / total) ** 2 / one.degrees_of_freedom for one in sources)
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(total))
    return mean - margin, mean + margin


def _between_logs(scores: pd.Series | pd.DataFrame) -> float | pd.Series:
    """The variance of each column's mean, by a jackknife over logs: a log's scenes are alike."""
    logs = (scores - scores.mean()).groupby("log")
    shifts = logs.sum().div(len(scores) - logs.size(), axis=0)
    return (shifts**2).sum() * (logs.ngroups - 1) / logs.ngroups


def _between_seeds(grid: pd.DataFrame) -> _Variance:
    """What seeds add beyond their luck on these logs, which `_between_logs` holds already."""
    seeds = grid.shape[1]
    luck = np.sum(_between_logs(grid.sub(grid.mean(axis=1), axis=0))) / (seeds - 1)
    return _Variance(max(float(grid.mean().var() - luck), 0.0) / seeds, seeds - 1)
