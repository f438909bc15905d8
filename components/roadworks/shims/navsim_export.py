"""Turns the devkit's pickles into JSON: `-m … SUBMISSION METRIC_CACHE OUT`.

They name its classes, so only its interpreter can read them.
"""

from __future__ import annotations

import json
import pickle
import sys
from pathlib import Path
from typing import Any

from navsim.common.dataloader import MetricCacheLoader  # type: ignore[import-not-found]


def export(submission: Path, metric_cache: Path, out: Path) -> None:
    """For each token: `poses` (8, 3) in the ego frame, and in v2 the ego's `start` on the map."""
    cache = MetricCacheLoader(metric_cache)
    plans: dict[str, dict[str, Any]] = {}
    for key, by_seed in pickle.loads(submission.read_bytes()).items():
        if not key.endswith("predictions"):
            continue
        for token, trajectory in by_seed[0].items():
            plans[token] = {"poses": trajectory.poses.tolist()}
            if key != "predictions":
                axle = cache.get_from_token(token).ego_state.rear_axle
                plans[token]["start"] = [float(axle.x), float(axle.y), float(axle.heading)]
    out.write_text(json.dumps(plans))


if __name__ == "__main__":
    export(*map(Path, sys.argv[1:]))
