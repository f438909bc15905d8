"""Drivers with no network, which show a benchmark's ceiling and floor."""

from collections.abc import Sequence

import numpy as np

from roadworks.scene.config import FRONT_ONLY
from roadworks.scene.driving import Driver, Plan, Situation
from roadworks.scene.geometry import shifted, to_local

_TIMES_S = np.arange(1, 81) * 0.1


class Expert:
    """Does what the recording did, and drives straight on where that ends."""

    frame_ages_s: Sequence[float] = ()
    cameras = FRONT_ONLY

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        return [self._replay(situation) for situation in situations]

    def _replay(self, now: Situation) -> Plan:
        drive, times_s = now.recording, now.time_s + _TIMES_S
        assert drive is not None
        beyond_m = np.maximum(times_s - drive.duration_s, 0.0) * drive.speeds[-1]
        return Plan(_TIMES_S, to_local(shifted(drive.poses_at(times_s), beyond_m), now.pose))


class ConstantVelocity:
    frame_ages_s: Sequence[float] = ()
    cameras = FRONT_ONLY

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        return [Plan(_TIMES_S, np.outer(_TIMES_S, [now.speed, 0, 0])) for now in situations]


CONTROLS: dict[str, type[Driver]] = {"expert": Expert, "constant-velocity": ConstantVelocity}
