"""How one plan compares with what was recorded."""

import numpy as np

from roadworks.scene.drive import Drive
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import to_world
from roadworks.scoring.contacts import overlaps

STEP_S = 0.5
MARKS_S = (1, 2, 3)


def open_loop_metrics(drive: Drive, now_s: float, plan: Plan, horizon_s: float) -> dict[str, float]:
    """Errors in m. `collision_2s` is 1 for any overlap up to 2 s, and NaN if boxes are missing."""
    ahead_s = np.arange(1, round(horizon_s / STEP_S) + 1) * STEP_S
    poses = to_world(plan.at(ahead_s), drive.poses_at(now_s))
    errors_m = np.linalg.norm(poses[:, :2] - drive.poses_at(now_s + ahead_s)[:, :2], axis=1)
    metrics = {"ade_m": errors_m.mean(), "fde_m": errors_m[-1]}

    centres, collisions = drive.vehicle.centres(poses), []
    for centre, time_s in zip(centres, now_s + ahead_s[ahead_s <= MARKS_S[-1]], strict=False):
        boxes = drive.traffic.at(time_s)
        collisions.append(np.nan if boxes is None else overlaps(centre, drive.vehicle.size, boxes))
    for mark_s in MARKS_S:
        count = round(mark_s / STEP_S)
        metrics[f"l2_{mark_s}s_m"] = errors_m[count - 1]
        metrics[f"collision_{mark_s}s"] = np.max(collisions[:count])
    return {name: float(value) for name, value in metrics.items()}
