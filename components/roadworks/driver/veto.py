"""Slows a plan that closes on a detected obstacle. It never steers."""

from dataclasses import replace

import numpy as np

from roadworks.driver.config import DriverConfig
from roadworks.driver.conflicts import in_conflict
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Array, interpolate


def vetoed(plan: Plan, speed: float, boxes: Array, config: DriverConfig) -> Plan:
    """With the gentlest cap that clears the whole plan, or the hardest if none does.

    A cap that only put the conflict off beyond the horizon would leave no room to stop.
    """
    if not in_conflict([plan], boxes, config.braking.horizon_s, config.clearance)[0]:
        return replace(plan, before_veto=plan)
    slower = [slowed(plan, speed, cap) for cap in sorted(config.braking.caps)]
    conflicts = in_conflict(slower, boxes, np.inf, config.clearance)
    return replace(slower[-1 if conflicts.all() else conflicts.argmin()], before_veto=plan)


def slowed(plan: Plan, speed: float, cap: float) -> Plan:
    """The same path, at the lower of the plan's speed and that of braking at `cap` (m/s²)."""
    poses, speed = np.r_[np.zeros((1, 3)), plan.poses], max(speed, 0.0)
    planned_m = np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1)
    braking_s = np.minimum(np.r_[0.0, plan.times_s], speed / cap)
    allowed_m = np.diff(speed * braking_s - cap * braking_s**2 / 2)
    if (planned_m <= allowed_m).all():
        return plan
    arc_m = np.minimum(planned_m, allowed_m).cumsum()
    return Plan(plan.times_s, interpolate(arc_m, np.r_[0.0, planned_m.cumsum()], poses))
