"""From what an adapter reads to rows of the common table."""

import traceback
from collections import defaultdict
from typing import Any

import pandas as pd

from roadworks.benchmarks.official.adapter import Adapter, Crash, Result, Scene, Shard
from roadworks.benchmarks.official.order import Receipt
from roadworks.benchmarks.official.scene_list import groups_of
from roadworks.errors import RoadworksError

_ROUNDING = 1e-3


def read_rows(adapter: Adapter, shard: Shard) -> tuple[pd.DataFrame, Receipt]:
    """Only whole groups with every rollout, so that a scene is either done or a gap."""
    results: dict[str, list[Result]] = defaultdict(list)
    receipt = Receipt()
    try:
        for entry in adapter.read(shard):
            if isinstance(entry, Crash):
                receipt.crashes[entry.scene] = entry.reason
            elif -_ROUNDING <= entry.score <= 100 + _ROUNDING:
                results[entry.scene].append(entry)
            else:
                receipt.crashes[entry.scene] = f"its score is {entry.score}"
    except Exception as error:
        receipt.fault = described(error)

    def is_done(scene: Scene) -> bool:
        rollouts = sorted(result.rollout for result in results[scene.name])
        if rollouts == list(range(adapter.rollouts)):
            receipt.crashes.pop(scene.name, None)
            return True
        if rollouts:
            receipt.crashes.setdefault(scene.name, f"it has results for the rollouts {rollouts}")
        return False

    done = {scene.name for scene in shard.scenes if is_done(scene)}
    rows = [
        _row(adapter, scene, result)
        for group in groups_of(shard.scenes)
        if done.issuperset(scene.name for scene in group)
        for scene in group
        for result in results[scene.name]
    ]
    return pd.DataFrame(rows), receipt


def described(error: Exception) -> str:
    """One line. An unexpected error also leaves its traceback in the log."""
    if isinstance(error, RoadworksError):
        return str(error)
    traceback.print_exception(error)
    return traceback.format_exception_only(error)[-1].strip()


def _row(adapter: Adapter, scene: Scene, result: Result) -> dict[str, Any]:
    common = {
        "scene": scene.name,
        "log": scene.log,
        "group": scene.group,
        "tags": list(scene.tags),
        "rendered": scene.rendered,
        "navigation": adapter.navigation,
        "rollout": result.rollout,
        adapter.metric: float(result.score),
        "failure": result.failure,
    }
    return common | {name: value for name, value in result.metrics.items() if name not in common}
