"""Drivers with no network, which show a benchmark's ceiling and floor."""

from collections.abc import Sequence

import numpy as np

from roadworks.scene.driving import Driver, Plan, Situation
from roadworks.scene.geometry import to_local

_TIMES_S = np.arange(1, 81) * 0.1


class Expert:
    """Does what the recording did."""

    frame_ages_s = ()

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        return [self._replay(situation) for situation in situations]

    def _replay(self, now: Situation) -> Plan:
        assert now.recording is not None
        return Plan(_TIMES_S, to_local(now.recording.poses_at(now.time_s + _TIMES_S), now.pose))


class ConstantVelocity:
    frame_ages_s = ()

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        return [Plan(_TIMES_S, np.outer(_TIMES_S, [now.speed, 0, 0])) for now in situations]


CONTROLS: dict[str, type[Driver]] = {"expert": Expert, "constant-velocity": ConstantVelocity}
