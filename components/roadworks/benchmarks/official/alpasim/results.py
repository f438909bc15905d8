"""Reads the summary that AlpaSim writes once all rollouts have ended."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from roadworks.benchmarks.official.adapter import Crash, Result
from roadworks.benchmarks.official.result_files import DamagedResults, read_json
from roadworks.settings import Share

SUMMARY = "aggregate/results-summary.json"
Failure = Literal["collision_at_fault", "offroad", "left_corridor_laterally"]

_IDS = {"clipgt_id", "rollout_id", "run_name", "run_uuid"}
_ALWAYS_MEASURED = ("dist_traveled_m", "offroad_or_collision_at_fault", "progress_score")


class _Rollout(BaseModel):
    clipgt_id: str
    score: Share | None
    failure_reason: str | None
    metrics: dict[str, float | str | None]
    score_metrics: dict[str, float | None] | None


class _Summary(BaseModel):
    schema_version: Literal[1]
    rollouts: list[_Rollout]


def read_summary(path: Path) -> Iterator[Result | Crash]:
    """AlpaSim gives a crashed rollout a score of 0. Here it has none."""
    try:
        summary = _Summary.model_validate(read_json(path))
    except ValidationError as error:
        fault = error.errors()[0]
        raise DamagedResults(path, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    scored = Counter[str]()
    for rollout in summary.rollouts:
        scene, values = rollout.clipgt_id, {**rollout.metrics, **(rollout.score_metrics or {})}
        if "error" in values:
            yield Crash(scene, str(values["error"] or "AlpaSim gives no reason."))
        elif rollout.score is None or any(values.get(name) is None for name in _ALWAYS_MEASURED):
            yield Crash(scene, "AlpaSim has not scored it.")
        else:
            metrics = {name: value for name, value in values.items() if name not in _IDS}
            yield Result(scene, 100 * rollout.score, metrics, rollout.failure_reason, scored[scene])
            scored[scene] += 1
