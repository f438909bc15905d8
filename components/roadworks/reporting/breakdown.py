"""Where two policies' results on the same scenes differ."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import get_args

import pandas as pd

from roadworks.reporting.statistics import TIE, by_seed, paired_difference
from roadworks.reporting.summaries import ChangedScene, Outing
from roadworks.scene.scene_types import SceneType
from roadworks.store.results import Difference


def endings(rows: pd.DataFrame) -> pd.Series:
    """Why each rollout failed or was cut short. Null if it did neither."""
    reasons = rows.reindex(columns=["failure", "out_of_range"]).astype("string")
    return reasons["failure"].fillna(reasons["out_of_range"])


@dataclass(frozen=True)
class Pair:
    baseline: pd.DataFrame
    candidate: pd.DataFrame
    metric: str
    higher_is_better: bool

    def difference(self) -> Difference:
        return paired_difference(self.baseline, self.candidate, self.metric, self.higher_is_better)

    def by_scene_type(self) -> dict[str, Difference]:
        found = self._by("scene_type")
        return {name: found.pop(name) for name in get_args(SceneType) if name in found} | found

    def by_tag(self) -> dict[str, Difference]:
        return self._by("tags")

    def by_failure(self) -> dict[str, Difference]:
        before, after = endings(self.baseline), endings(self.candidate)
        return {
            reason: paired_difference(
                self.baseline.assign(percent=100 * before.isin([reason])),
                self.candidate.assign(percent=100 * after.isin([reason])),
                "percent",
                higher_is_better=False,
            )
            for reason in sorted({*before.dropna(), *after.dropna()})
        }

    def changed_most(self, count: int) -> list[ChangedScene]:
        """The largest losses and gains in turn, one of each from a log."""
        before, after = (by_seed(rows, self.metric) for rows in (self.baseline, self.candidate))
        changes = after.mean(axis=1) - before.mean(axis=1)
        largest = changes.sort_values(key=abs, ascending=False, kind="stable")
        rises, falls = (
            largest[moved].groupby("log").head(1)[:count].index
            for moved in (largest > TIE, largest < -TIE)
        )
        turns = zip_longest(rises, falls) if largest.iloc[0] > 0 else zip_longest(falls, rises)
        return [
            ChangedScene(
                log=key[0],
                scene=key[1],
                better=(rose := changes[key] > 0) == self.higher_is_better,
                baseline=_outing(self.baseline, before.loc[key], highest=not rose),
                candidate=_outing(self.candidate, after.loc[key], highest=rose),
            )
            for key in [key for turn in turns for key in turn if key][:count]
        ]

    def _by(self, column: str) -> dict[str, Difference]:
        """`column` holds a label or a list of them. They are the scene's, so one side's do."""
        if column not in self.baseline:
            return {}
        labels = self.baseline[["scene", column]].drop_duplicates("scene").explode(column)
        return {
            str(label): self._on(rows["scene"]).difference()
            for label, rows in labels.groupby(column)
        }

    def _on(self, scenes: Iterable[str]) -> "Pair":
        before, after = (one[one["scene"].isin(scenes)] for one in (self.baseline, self.candidate))
        return Pair(before, after, self.metric, self.higher_is_better)


def _outing(rows: pd.DataFrame, seeds: pd.Series, highest: bool) -> Outing:
    """`seeds` is a row of `by_seed`."""
    seed = seeds.idxmax() if highest else seeds.idxmin()
    own = rows[(rows["scene"] == seeds.name[1]) & (rows["seed"] == seed)]
    failure = next(iter(endings(own).dropna()), None)
    return Outing(mean=seeds.mean(), seed=seed, score=seeds[seed], failure=failure)
