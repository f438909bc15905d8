"""Sets a plan that strays from the route against others, and keeps the best."""

from collections.abc import Sequence

import numpy as np

from roadworks.driver.config import DriverConfig, SelectionConfig
from roadworks.driver.conflicts import in_conflict, times_up_to
from roadworks.scene.driving import Plan, Situation
from roadworks.scene.geometry import Array, to_world

_SEARCH_MARGIN_M = 10.0


def strays(plan: Plan, now: Situation, config: SelectionConfig) -> bool:
    return _along_and_away_m(plan, now, config)[1] >= config.stray_m


def selected(
    plan: Plan, others: Sequence[Plan], now: Situation, boxes: Array, config: DriverConfig
) -> Plan:
    """The one with most progress and no conflict. `plan` wins a tie, and if all conflict."""
    candidates, selection = [plan, *others], config.selection
    along_m, away_m = np.transpose([_along_and_away_m(one, now, selection) for one in candidates])
    conflicts = in_conflict(candidates, boxes, selection.horizon_s, config.clearance)
    progress_m = np.where(conflicts, -np.inf, along_m - selection.stray_cost * away_m)
    return candidates[progress_m.argmax()]


def _along_and_away_m(plan: Plan, now: Situation, config: SelectionConfig) -> tuple[float, float]:
    """Where on the route the plan ends, and the farthest that it gets from it.

    Before a route's start and beyond its end, nothing is astray.
    """
    points = plan.at(times_up_to(config.horizon_s, plan)[1:])[:, :2]
    # A route may come back to where it has been. In a bend it is longer than the straight line.
    reach_m = 2 * np.hypot(*points.T).max() + _SEARCH_MARGIN_M
    window_m = now.route_progress_m - _SEARCH_MARGIN_M, now.route_progress_m + reach_m
    arcs_m, offsets_m = now.route.project(to_world(points, now.pose), window_m)
    beside = (arcs_m > 0) & (arcs_m < now.route.length_m - 1e-6)
    return float(arcs_m[-1]), float(np.abs(offsets_m[beside]).max(initial=0.0))
