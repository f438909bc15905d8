"""NAVSIM v2: EPDMS over two stages.

A branch is a recorded scene and the rendered ones that follow it. A group is two branches, 0.5 s
apart. The devkit's table has no group's score and no weights, so they are worked out here.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from roadworks.benchmarks.official.adapter import Crash, Need, Result, Scene, Shard
from roadworks.benchmarks.official.navsim.devkit import CAMERAS, Devkit, Plans, failure_of, log_of
from roadworks.benchmarks.official.shimmed import number
from roadworks.errors import RoadworksError
from roadworks.scene.geometry import Array, to_world
from roadworks.scoring.pdm.formula import Branch
from roadworks.shims.timing import NAVSIM_AHEAD_S, NAVSIM_STEP_S

_PARTS = (
    "no_at_fault_collisions",
    "drivable_area_compliance",
    "driving_direction_compliance",
    "traffic_light_compliance",
    "ego_progress",
    "time_to_collision_within_bound",
    "lane_keeping",
    "history_comfort",
    "two_frame_extended_comfort",
)
_STAGES = ("stage_one", "stage_two")
_AGREEMENT = 1e-6


class NavsimV2(Devkit):
    metric = "epdms"
    published_scenes = 450 + 5_462
    columns = tuple(f"{part}_{stage}" for stage in _STAGES for part in _PARTS)
    closing_row = "extended_pdm_score_combined"
    agent_arguments = {
        "trajectory_sampling": {
            "_target_": "nuplan.planning.simulation.trajectory.trajectory_sampling"
            ".TrajectorySampling",
            "num_poses": len(NAVSIM_AHEAD_S),
            "interval_length": NAVSIM_STEP_S,
        }
    }

    def needs(self) -> Iterator[Need]:
        yield from super().needs()
        remedy = "Download navhard_two_stage with the devkit's script, into the folder data."
        for name in ("sensor_blobs", "synthetic_scene_pickles"):
            yield Need(f"{self.config.data}/navhard_two_stage/{name}", remedy)

    def _branches(self, shard: Shard | None = None) -> list[tuple[str, str, list[str]]]:
        """Each one's group, recorded token and rendered tokens."""
        groups = None if shard is None else {scene.group for scene in shard.scenes}
        return [
            (now, first, [pair[side] for pair in pairs])
            for now, before, pairs in self.listed("reactive_all_mapping")
            if groups is None or now in groups
            for side, first in enumerate([now, before])
        ]

    def scenes(self) -> list[Scene]:
        branches = self._branches()
        files = self.cached([token for _, first, rest in branches for token in (first, *rest)])
        return [
            Scene(token, log_of(files[group]), CAMERAS, rendered=token != first, group=group)
            for group, first, rest in branches
            for token in (first, *rest)
        ]

    def scene_filter(self, shard: Shard) -> dict[str, list[str]]:
        first, second = _by_stage(self._branches(shard))
        rendered = ("synthetic_scene_tokens", "reactive_synthetic_initial_tokens")
        return {"tokens": first, **dict.fromkeys(rendered, second)}

    def predictions(self) -> dict[str, list[str]]:
        first, second = _by_stage(self._branches())
        return {"first_stage_predictions": first, "second_stage_predictions": second}

    def results(self, shard: Shard, rows: pd.DataFrame, plans: Plans) -> Sequence[Result | Crash]:
        # One bad scene voids the weights and the extended comfort of the whole table.
        if not rows["valid"].all() or rows["score"].isna().any():
            return [
                Crash(scene.name, "NAVSIM could not score its shard.") for scene in shard.scenes
            ]
        results, products = [], []
        for _, first, rest in self._branches(shard):
            branch = Branch(
                score=rows.at[first, "score"],
                endpoint=to_world(np.array(plans[first]["poses"][-1][:2]), _start(plans, first)),
                follow_up_starts=np.array([_start(plans, token)[:2] for token in rest]),
                follow_up_scores=rows.loc[rest, "score"].to_numpy(),
            )
            products.append(branch.score * branch.weights @ branch.follow_up_scores)
            results.append(_result(rows.loc[first], first, _STAGES[0], 1.0))
            for token, weight in zip(rest, branch.weights, strict=True):
                results.append(_result(rows.loc[token], first, _STAGES[1], weight))
        ours, theirs = np.mean(products), rows.at[self.closing_row, "score"]
        if abs(ours - theirs) > _AGREEMENT:
            raise RoadworksError(
                f"NAVSIM's EPDMS is {theirs:.5f}, but its rows give {ours:.5f}. "
                "Check that scene_list is the installed devkit's file."
            )
        return results

    def headline_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        keys = ["group", "log", "rollout"]
        stages = _stage_means(table, self.metric, keys) / 100
        groups = (100 * stages.prod(axis=1)).groupby(keys).mean().reset_index(name=self.metric)
        return groups.rename(columns={"group": "scene"})

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        """As in the devkit's closing rows, from 0 to 100."""
        scales = {self.metric: 1} | dict.fromkeys(_PARTS, 100)
        return {
            f"{name}_{stage}": scale * mean
            for name, scale in scales.items()
            for stage, mean in _stage_means(table, name, ["rollout"]).mean().items()
        }


def _by_stage(branches: list[tuple[str, str, list[str]]]) -> tuple[list[str], list[str]]:
    return [first for _, first, _ in branches], [token for *_, rest in branches for token in rest]


def _start(plans: Plans, token: str) -> Array:
    """The rear axle's pose (3,) on the map."""
    return np.array(plans[token]["start"])


def _result(row: pd.Series, branch: str, stage: str, weight: float) -> Result:
    metrics: dict[str, Any] = {part: number(row[f"{part}_{stage}"]) for part in _PARTS}
    metrics |= {"branch": branch, "stage": stage, "weight": float(weight)}
    return Result(row.name, 100 * row["score"], metrics, failure_of(metrics))


def _stage_means(table: pd.DataFrame, column: str, keys: list[str]) -> pd.DataFrame:
    """A row for each branch, indexed by `keys` too, and a column for each stage."""
    weighted = table.assign(weighted=table[column] * table["weight"])
    return weighted.groupby([*keys, "branch", "stage"])["weighted"].sum().unstack("stage")
