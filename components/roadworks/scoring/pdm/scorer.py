"""Prepares a scene once, and scores any number of plans for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from roadworks.errors import RoadworksError, UsageError
from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.comfort import comfort_checks, extended_comfort, history_comfort_checks
from roadworks.scoring.pdm.formula import earned_progress_m, ego_progress, total_score
from roadworks.scoring.pdm.planner import plan_reference
from roadworks.scoring.pdm.reactive import ReactiveTraffic
from roadworks.scoring.pdm.rollout import roll_out, targets_of
from roadworks.scoring.pdm.rules import Rules, Verdict
from roadworks.scoring.pdm.scene import PLAN_TIMES_S, STEPS, PdmScene, Version, require_finite
from roadworks.scoring.pdm.tracks import Tracks, replay

_PLAN_SHAPE = (len(PLAN_TIMES_S), 3)
_LARGEST_COORDINATE = 1e4  # m or rad


@dataclass(frozen=True)
class Scores:
    """The results of N plans."""

    version: Version
    parts: dict[str, Array]
    """Sub-scores (N,) from 0 to 1, after the human filter, and NaN where undefined.

    v1 has nc, dac, ddc, ep, ttc and comfort; v2 has nc, dac, ddc, tlc, ep, ttc, lk, hc and ec.
    """
    states: Array  # (N, 41, 11): the rollouts in the map's frame, with the columns of `State`
    verdict: Verdict  # before the human filter, with what happened where and when
    comfort_checks: Array  # (N, 6) flags, in the order of `COMFORT_BOUNDS`

    @property
    def total(self) -> Array:
        """PDMS or EPDMS (N,)."""
        return total_score(self.parts, self.version)

    def with_extended_comfort(self, ec: ArrayLike) -> "Scores":
        """In two stages, both scenes of a pair take the pair's `extended_comfort`."""
        if self.version != "v2":
            raise UsageError("Extended comfort is part of v2 only.")
        return replace(self, parts=self.parts | {"ec": np.full(len(self.states), ec, dtype=float)})


class Scorer:
    """Scores each plan as the benchmark would score it alone, whatever else is in the batch."""

    def __init__(
        self,
        scene: PdmScene,
        version: Version,
        *,
        reactive: bool = False,
        reference: Array | None = None,
    ) -> None:
        """`reference`, map-frame poses (41, 3) at 10 Hz, stands in for PDM-Closed's plan."""
        if version not in get_args(Version):
            raise UsageError(f"The version must be 'v1' or 'v2', not {version!r}.")
        if reactive and version != "v2":
            raise UsageError("Reactive traffic is part of v2 only.")
        self.scene, self.version = scene, version
        self.reference = plan_reference(scene, version) if reference is None else reference
        require_finite("The reference", self.reference, (STEPS, 3))
        self._rules = Rules(scene, version)
        self._traffic = ReactiveTraffic(scene) if reactive else replay(scene, version)

        self._reference_states = roll_out(
            self.reference[None], scene.history[-1], scene.vehicle.wheelbase_m
        )
        self._reference_m = None
        if isinstance(self._traffic, Tracks):
            self._reference_m = self._reference_progress_m([self._traffic])

        self.forgiven: tuple[str, ...] = ()
        """The rules that the human breaks outright, and that v2 therefore holds against no plan."""
        if version == "v2" and scene.human is not None:
            states = self._roll_out(scene.human[None], scene.history[-1])
            human = self._rules.judge(states, self._traffic_around(states))
            self.forgiven = tuple(name for name, score in human.parts.items() if score[0] == 0)

    def score(self, plans: ArrayLike, previous_plans: ArrayLike | None = None) -> Scores:
        """`plans` (N, 8, 3) are rear-axle poses at `PLAN_TIMES_S`, in the ego frame of now.

        `previous_plans` (N or 1, 8, 3) were made 0.5 s ago, in the ego frame of then. Without
        them, extended comfort is undefined and left out of the total.
        """
        scene, version = self.scene, self.version
        states = self._roll_out(_checked(plans), scene.history[-1])
        traffic = self._traffic_around(states)
        verdict = self._rules.judge(states, traffic)
        reference_m = self._reference_m
        if reference_m is None:
            reference_m = self._reference_progress_m(traffic)

        parts = verdict.parts | {name: np.ones(len(states)) for name in self.forgiven}
        parts["ep"] = ego_progress(verdict, reference_m, version)
        if version == "v1":
            checks = comfort_checks(states)
            parts["comfort"] = checks.all(axis=1).astype(float)
        else:
            checks = history_comfort_checks(states, scene)
            parts |= {"hc": checks.all(axis=1).astype(float), "ec": np.full(len(states), np.nan)}
        scores = Scores(version, parts, states, verdict, checks)
        if previous_plans is None:
            return scores

        earlier = self._roll_out(_checked(previous_plans), scene.history[-2])
        if len(earlier) not in (1, len(states)):
            raise UsageError(f"There are {len(earlier)} previous plans for {len(states)} plans.")
        return scores.with_extended_comfort(extended_comfort(states, earlier))

    def _roll_out(self, plans: Array, start: Array) -> Array:
        return roll_out(targets_of(plans, start[:3]), start, self.scene.vehicle.wheelbase_m)

    def _traffic_around(self, states: Array) -> list[Tracks]:
        if isinstance(self._traffic, Tracks):
            return [self._traffic]
        return [self._traffic.around(rollout) for rollout in states]

    def _reference_progress_m(self, traffic: Sequence[Tracks]) -> Array:
        """What the reference earns in each traffic, which reacted to a plan and not to it."""
        states = np.repeat(self._reference_states, len(traffic), axis=0)
        return earned_progress_m(self._rules.judge(states, traffic), self.version)


def _checked(plans: ArrayLike) -> Array:
    poses = np.asarray(plans, dtype=float)
    if poses.shape[1:] != _PLAN_SHAPE:
        raise UsageError(f"Plans must have the shape (N, 8, 3), not {poses.shape}.")
    sane = (np.abs(poses) < _LARGEST_COORDINATE).all(axis=(1, 2))
    if not sane.all():
        raise RoadworksError(f"Plan {sane.argmin()} is not finite, or not in the ego frame.")
    return poses
