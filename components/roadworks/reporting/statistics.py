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

    Seeds and rollouts are averaged within each scene. Whole logs are resampled, since the scenes
    of one log are alike.
    """
    if table.empty:
        return Estimate(None, None, None, 0)
    scenes = table.groupby(["log", "scene"])[metric].mean()
    sums, counts = scenes.groupby("log").agg(["sum", "count"]).to_numpy().T
    if len(sums) < 2:
        return Estimate(float(scenes.mean()), None, None, len(scenes))
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile(
        [sums[logs].sum() / counts[logs].sum() for logs in draws], [2.5, 97.5]
    )
    return Estimate(float(scenes.mean()), float(low), float(high), len(scenes))
