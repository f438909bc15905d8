"""Goes back to a step of a rollout, and finds out what would have come of other plans."""

from collections.abc import Iterator, Sequence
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


def branches(
    rollout: Rollout, step: int, plans: Sequence[Plan], horizon_s: float
) -> Iterator[Branch]:
    """The simulator's vehicle follows each plan, without a new one, through the logged traffic.

    The one that stays nearest to the recording comes first. Each is judged only when asked for.
    """
    drive, times_s = rollout.scene.drive, rollout.scene.times_s
    # Any later, and the controller would aim past the plan's end.
    seconds = min(horizon_s, plans[0].times_s[-1] - LOOK_AHEAD_S)
    ahead_s = times_s[step + 1 :][: max(round(seconds / STEP_S), 1)]
    driven = _followed(rollout, step, plans, len(ahead_s))
    strays_m = np.linalg.norm((driven - drive.poses_at(ahead_s))[..., :2], axis=-1).mean(axis=1)
    boxes = [None, *map(drive.traffic.at, ahead_s)]
    for row in np.argsort(strays_m, kind="stable"):
        result = score_scene(drive, times_s, np.r_[[rollout.poses[step]], driven[row]], 1, boxes)
        failed = result.failure is not None
        yield Branch(plans[row], failed, not failed and result.last_step == len(ahead_s))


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
