"""NAVSIM v1: PDMS, the mean over scenes."""

from collections.abc import Iterator

import pandas as pd

from roadworks.benchmarks.official.adapter import Crash, Result, Scene, Shard
from roadworks.benchmarks.official.navsim.devkit import CAMERAS, Devkit, Plans, failure_of, log_of
from roadworks.benchmarks.official.shimmed import number


class NavsimV1(Devkit):
    metric = "pdms"
    published_scenes = 12_146
    columns = (
        "no_at_fault_collisions",
        "drivable_area_compliance",
        "ego_progress",
        "time_to_collision_within_bound",
        "comfort",
        "driving_direction_compliance",
    )
    closing_row = "average"

    def scenes(self) -> list[Scene]:
        logs = {token: log_of(file) for token, file in self.cached(self.listed("tokens")).items()}
        return [Scene(token, log, CAMERAS, rendered=False) for token, log in logs.items()]

    def scene_filter(self, shard: Shard) -> dict[str, list[str]]:
        return {"tokens": [scene.name for scene in shard.scenes]}

    def results(self, shard: Shard, rows: pd.DataFrame, plans: Plans) -> Iterator[Result | Crash]:
        for scene in shard.scenes:
            row = rows.loc[scene.name]
            if not row["valid"] or row[["score", *self.columns]].isna().any():
                yield Crash(scene.name, "NAVSIM could not score it.")
                continue
            metrics = {name: number(row[name]) for name in self.columns}
            yield Result(scene.name, 100 * row["score"], metrics, failure_of(metrics))

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        return {name: 100 * table[name].mean() for name in self.columns}

    def predictions(self) -> dict[str, list[str]]:
        return {"predictions": self.listed("tokens")}
