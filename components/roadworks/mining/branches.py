"""Goes back to a step of a rollout, and finds out what would have come of other plans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array, to_world
from roadworks.scoring.scene_score import score_scene
from roadworks.sim.closed_loop import Rollout
from roadworks.sim.vehicle import LOOK_AHEAD_S, STEP_S, Bicycle, track


@dataclass(frozen=True)
class Branch:
    plan: Plan
    failed: bool
    certified: bool
    """It lasted with no contact at all. One that is hit from behind is neither of these."""
    strays_m: float
    """Its mean distance from where the recording was at the time."""


def branch(rollout: Rollout, step: int, plans: Sequence[Plan], horizon_s: float) -> list[Branch]:
    """The simulator's vehicle follows each plan, without a new one, through the logged traffic."""
    drive, times_s = rollout.scene.drive, rollout.scene.times_s
    # Any later, and the controller would aim past the plan's end.
    seconds = min(horizon_s, plans[0].times_s[-1] - LOOK_AHEAD_S)
    steps = min(max(round(seconds / STEP_S), 1), len(times_s) - 1 - step)
    recorded = drive.poses_at(times_s[step + 1 : step + 1 + steps])
    boxes = [None] * (step + 1) + [drive.traffic.at(at_s) for at_s in times_s[step + 1 :][:steps]]
    branches = []
    for plan, driven in zip(plans, _followed(rollout, step, plans, steps), strict=True):
        poses = np.r_[rollout.poses[: step + 1], driven]
        result = score_scene(drive, times_s, poses, step + 1, boxes)
        failed, lasted = result.failure is not None, result.last_step == step + steps
        strays_m = float(np.linalg.norm((driven - recorded)[:, :2], axis=1).mean())
        branches.append(Branch(plan, failed, lasted and not failed, strays_m))
    return branches


def _followed(rollout: Rollout, step: int, plans: Sequence[Plan], steps: int) -> Array:
    """(plans, steps, 3): the poses after `step`."""
    aim_times_s, start = LOOK_AHEAD_S + np.arange(steps) * STEP_S, rollout.vehicle_at(step)
    aims = to_world(np.stack([plan.at(aim_times_s)[:, :2] for plan in plans], axis=1), start.pose)
    vehicles = Bicycle(*(np.stack([value] * len(plans)) for value in vars(start).values()))
    poses = []
    for aim in aims:
        vehicles = track(vehicles, aim)
        poses.append(vehicles.pose)
    return np.stack(poses, axis=1)
