import json
import os
import pickle
import pkgutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from overrides import group, out

arguments, chosen = group("agent"), group("train_test_split")["scene_filter"]
agent = pkgutil.resolve_name(arguments.pop("_target_"))(**arguments)
loaded = vars(agent.get_sensor_config())
agent.initialize()


def pose(along_m, radius_m=20):
    """On a left turn, in the ego frame of now."""
    yaw = along_m / radius_m
    return np.float32([radius_m * np.sin(yaw), radius_m * (1 - np.cos(yaw)), yaw])


def cameras(row):
    shown = {}
    for blue, (name, rows) in enumerate(loaded.items()):
        image = np.full((9, 16, 3), [200, 50 * row, blue], np.uint8)
        shown[name] = SimpleNamespace(image=image if row in (rows or ()) else None)
    return SimpleNamespace(**shown)


def plans(tokens):
    seen = SimpleNamespace(
        cameras=list(map(cameras, range(4))),
        ego_statuses=[
            SimpleNamespace(ego_pose=pose(2.5 * (row - 3)), ego_velocity=np.float32([row, 4]))
            for row in range(4)
        ],
    )
    lost = {path.name for path in Path(os.environ["OPENSCENE_DATA_ROOT"]).glob("lost/*")}
    made = {token: agent.compute_trajectory(seen) for token in tokens if token not in lost}
    (out / "trace.json").write_text(json.dumps([one.poses.tolist() for one in made.values()]))
    return [made]


submission = {"team_name": ""}
if os.environ["VERSION"] == "1":
    submission["predictions"] = plans(chosen["tokens"])
else:
    submission["first_stage_predictions"] = plans(chosen["tokens"])
    submission["second_stage_predictions"] = plans(chosen["reactive_synthetic_initial_tokens"])
(out / "submission.pkl").write_bytes(pickle.dumps(submission))
