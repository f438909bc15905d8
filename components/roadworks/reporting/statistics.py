"""Means with intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_RESAMPLES = 2000


class Estimate(NamedTuple):
    mean: float | None
    low: float | None
    high: float | None
    scenes: int


def estimate(table: pd.DataFrame, metric: str) -> Estimate:
    """The mean over scenes, with a 95 % percentile bootstrap interval.

    Whole logs are resampled, since the scenes of one log are alike.
    """
    if table.empty:
        return Estimate(None, None, None, 0)
    scenes = by_scene(table, metric)
    sums, counts = scenes.groupby("log").agg(["sum", "count"]).to_numpy().T
    if len(sums) < 2:
        return Estimate(float(scenes.mean()), None, None, len(scenes))
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile(
        [sums[logs].sum() / counts[logs].sum() for logs in draws], [2.5, 97.5]
    )
    return Estimate(float(scenes.mean()), float(low), float(high), len(scenes))


def paired_difference(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """`first` minus `second`, scene by scene. Both must hold the same scenes."""
    differences = by_scene(first, metric) - by_scene(second, metric)
    return estimate(differences.reset_index(), metric)


def by_scene(table: pd.DataFrame, metric: str) -> pd.Series:
    """The mean of each scene's seeds and rollouts."""
    return table.groupby(["log", "scene"])[metric].mean()
