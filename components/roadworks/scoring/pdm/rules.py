"""Holds rollouts against the rules of the road. Comfort and relative progress come later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.areas import Areas, RedLight, index_areas, locate
from roadworks.scoring.pdm.collisions import Collisions, find_collisions
from roadworks.scoring.pdm.motion import Motion
from roadworks.scoring.pdm.scene import PdmScene, Version
from roadworks.scoring.pdm.tracks import Tracks

_WRONG_WAY_STEPS = 11
_WRONG_WAY_LIMITS_M = (2.0, 6.0)  # from which the score is 0.5, and 0
_OFF_CENTRE_M = 0.5
_OFF_CENTRE_STEPS = 20


@dataclass(frozen=True)
class Verdict:
    """What the rules say of N rollouts."""

    parts: dict[str, Array]  # each (N,): nc, dac, ddc and ttc, and in v2 tlc and lk
    progress_m: Array  # (N,) along the centreline
    areas: Areas
    collisions: Collisions


class Rules:
    def __init__(self, scene: PdmScene, version: Version) -> None:
        self.scene, self.version = scene, version
        self._index = index_areas(scene)
        self._lights = [RedLight(outline, red) for outline, red in scene.red_lanes]

    def judge(self, states: Array, traffic: Sequence[Tracks]) -> Verdict:
        """Rollouts (N, 41, 11), among one `Tracks` for all or one for each."""
        motion = Motion.of(states, self.scene.vehicle)
        areas = locate(motion, self._index)
        collisions = find_collisions(motion, areas, traffic, self.version)
        wrong_way = areas.off_route
        if self.version == "v2":
            wrong_way = wrong_way & ~areas.centre_in_intersection
        parts = {
            "nc": collisions.no_collision,
            "dac": np.where(areas.off_road.any(axis=1), 0.0, 1.0),
            "ddc": _driving_direction(motion, wrong_way),
            "ttc": np.isnan(collisions.first_ttc_step).astype(float),
        }
        if self.version == "v2":
            parts["tlc"] = self._traffic_lights(motion)
            parts["lk"] = self._lane_keeping(motion, areas)
        arc_m, _ = self.scene.centreline.project(motion.centres[:, [0, -1]])
        return Verdict(parts, np.maximum(arc_m[:, 1] - arc_m[:, 0], 0.0), areas, collisions)

    def _traffic_lights(self, motion: Motion) -> Array:
        scores = np.full(len(motion.speeds), np.nan if self.scene.red_lights is None else 1.0)
        for light in self._lights:
            scores[light.run_by(motion)] = 0.0
        return scores

    def _lane_keeping(self, motion: Motion, areas: Areas) -> Array:
        """Steps in an intersection neither count as off centre, nor end a run of such steps."""
        counted = ~areas.centre_in_intersection
        off_centre = self.scene.centreline.project(motion.centres)[1] > _OFF_CENTRE_M
        so_far = np.cumsum(counted & off_centre, axis=1)
        when_last_centred = np.maximum.accumulate(so_far * (counted & ~off_centre), axis=1)
        return np.asarray((so_far - when_last_centred).max(axis=1) < _OFF_CENTRE_STEPS, float)


def _driving_direction(motion: Motion, wrong_way: Array) -> Array:
    """By the longest distance driven off the route within about a second."""
    dx, dy = np.moveaxis(np.diff(motion.centres, axis=1), -1, 0)
    so_far_m = np.cumsum(np.hypot(dx, dy) * wrong_way[:, 1:], axis=1)
    recent_m = so_far_m.copy()
    recent_m[:, _WRONG_WAY_STEPS:] -= so_far_m[:, :-_WRONG_WAY_STEPS]
    return np.asarray(1.0 - np.digitize(recent_m.max(axis=1), _WRONG_WAY_LIMITS_M) / 2)
