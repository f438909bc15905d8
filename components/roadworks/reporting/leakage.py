"""Finds the evaluation scenes that a policy has met in training: by name, content or place."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from roadworks.logs.versions import dataset_and_log
from roadworks.reporting.statistics import estimate
from roadworks.store.leaks import BenchmarkLeaks, CleanScore, Leak, LeakKind
from roadworks.store.results import Score

NEAR_M = 50.0
LOG_COLUMNS = ["log", "digest", "motion", "map_frame", "track"]
"""A log's name, its digest, and the fields of its `Footprint`."""
PLACES_FILE = "places.parquet"
"""A row per scene: `scene`, `log_id`, and `LOG_COLUMNS` with the track of that scene alone."""


def log_id(name: str, reuse_log_names: Collection[str] = ()) -> str:
    """What a drive is called, whichever split it lies in."""
    dataset, log = dataset_and_log(name)
    return name if dataset in reuse_log_names else f"{dataset}/{log}"


@dataclass(frozen=True)
class SeenData:
    logs: pd.DataFrame
    """Those trained on, with `LOG_COLUMNS`."""
    validated: Collection[str]
    """The digests of those that gave validation losses."""
    gaps: list[str]
    """Why there may be more."""

    @cached_property
    def by_name(self) -> dict[str, str]:
        """Under every spelling: in full, as an id, and bare, as official benchmarks have it."""
        return {
            spelling: name
            for name in self.logs["log"].tolist()
            for spelling in (name, log_id(name), dataset_and_log(name)[1])
        }

    @cached_property
    def by_content(self) -> dict[str, str]:
        marks = self.logs.melt("log", ["digest", "motion"]).dropna()
        return dict(zip(marks["value"].tolist(), marks["log"].tolist(), strict=True))

    def near(self, places: pd.DataFrame) -> Iterator[Leak]:
        for frame, scenes in places.dropna(subset="track").groupby("map_frame"):
            logs = self.logs[self.logs["map_frame"] == frame]
            pairs, distances_m = shapely.STRtree(_lines(logs)).query_nearest(
                _lines(scenes), max_distance=NEAR_M, return_distance=True, all_matches=False
            )
            names = zip(scenes["scene"].iloc[pairs[0]], logs["log"].iloc[pairs[1]], strict=True)
            for (scene, log), distance_m in zip(names, distances_m, strict=True):
                yield Leak(scene=scene, kind="distance", log=log, distance_m=distance_m)


def check(
    seen: SeenData, table: pd.DataFrame, scores: Sequence[Score], places: pd.DataFrame | None
) -> BenchmarkLeaks:
    """Without `places`, as for an official benchmark, only the names in `table` can be checked."""
    unchecked = list(_unchecked(seen, places))
    if places is None:
        named = table[["scene", "log"]].drop_duplicates()
        places = named.assign(log_id=named["log"]).reindex(
            columns=["scene", "log_id", *LOG_COLUMNS]
        )
    leaks: dict[str, Leak] = {}
    for leak in (  # a scene counts once, under its strongest evidence
        *_matching(places, "digest", seen.by_content, "content"),
        *_matching(places, "motion", seen.by_content, "content"),
        *_matching(places, "log_id", seen.by_name, "name"),
        *seen.near(places),
    ):
        leaks.setdefault(leak.scene, leak)
    rest = table[~table["scene"].isin(leaks)]
    return BenchmarkLeaks(
        scenes=len(places),
        leaks=sorted(leaks.values(), key=lambda leak: (leak.distance_m or 0, leak.scene)),
        validation_scenes=places["digest"].isin(seen.validated).sum(),
        unchecked=unchecked,
        without={
            score.policy: CleanScore(
                **estimate(rest[rest["policy"] == score.policy], score.metric)._asdict()
            )
            for score in (scores if leaks else [])
        },
    )


def _matching(
    places: pd.DataFrame, column: str, logs: dict[str, str], kind: LeakKind
) -> Iterator[Leak]:
    for scene, mark in zip(places["scene"], places[column], strict=True):
        if mark in logs:
            yield Leak(scene=scene, kind=kind, log=logs[mark])


def _unchecked(seen: SeenData, places: pd.DataFrame | None) -> Iterator[str]:
    if places is None:
        yield "Content and distance: an official benchmark gives only the names of its logs."
    elif adrift := places["map_frame"].isna().sum():
        yield f"Distance, for {adrift} of {len(places)} scenes: their logs share no map frame."
    if places is not None and (frames := sorted(set(places["map_frame"].dropna()))):
        if adrift := seen.logs["map_frame"].isna().sum():
            yield f"Distance to training logs that share no map frame ({adrift})."
        datasets = {frame.partition("/")[0] for frame in frames}
        trained = {frame.partition("/")[0] for frame in seen.logs["map_frame"].dropna().unique()}
        if trained and len(both := sorted(datasets | trained)) > 1:
            yield f"Distance from one dataset to another ({', '.join(both)}): their maps differ."


def _lines(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray(shapely.from_wkt(rows["track"].to_numpy(object)))
