"""Judges a veto against what really happened. The limits are fixed: no setting moves them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from roadworks.scene.drive import TIME_TOLERANCE_S, Boxes, Vehicle
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array, to_world
from roadworks.scoring.scene_score import contact_with

VETO_COUNTS = "brakes", "needless_brakes", "conflicts", "missed_conflicts"
_CONFLICT_S, _CLOSE_CALL_S, _CLOSE_CALL_M = 1.5, 2.0, 0.5


def judge_veto(
    vehicle: Vehicle,
    times_s: Array,
    poses: Array,
    boxes: Sequence[Boxes | None],
    plans: Mapping[int, Plan],
) -> dict[str, int]:
    """Counts those of `plans`, by step, that the veto examined. The rest is as in `score_scene`.

    A conflict is a plan that, unslowed, has a collision at fault within 1.5 s. A brake is needless
    if even an ego with 0.5 m more on each side would have none within 2 s. A plan with less than
    that left of the rollout is not counted, since its truth is unknown.
    """

    def collides(plan: Plan, step: int, within_s: float, margin_m: float) -> bool:
        ahead_s = times_s[step + 1 : len(boxes)] - times_s[step]
        ahead_s = ahead_s[ahead_s < within_s + TIME_TOLERANCE_S]
        centres = vehicle.centres(to_world(plan.at(ahead_s), poses[step]))
        contacts = (
            contact_with(centre, vehicle.size + 2 * margin_m, others)
            for centre, others in zip(centres, boxes[step + 1 :], strict=False)
        )
        return next(filter(None, contacts), None) in ("front", "lateral")

    counts = Counter[str]()
    for step, plan in plans.items():
        left_s = times_s[len(boxes) - 1] - times_s[step]
        if (wanted := plan.before_veto) is None or left_s < _CLOSE_CALL_S - TIME_TOLERANCE_S:
            continue
        braked = not np.array_equal(plan.poses, wanted.poses)
        conflict = collides(wanted, step, _CONFLICT_S, 0.0)
        safe = braked and not conflict and not collides(wanted, step, _CLOSE_CALL_S, _CLOSE_CALL_M)
        events = braked, safe, conflict, conflict and not braked
        counts.update(dict(zip(VETO_COUNTS, map(int, events), strict=True)))
    return dict(counts)
