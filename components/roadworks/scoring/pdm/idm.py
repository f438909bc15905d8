"""The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000)."""

import math
from dataclasses import dataclass

from roadworks.scoring.pdm.scene import STEP_S


@dataclass(frozen=True)
class Idm:
    acceleration: float  # m/s²
    braking: float  # m/s²
    exponent: int
    standing_gap_m: float = 1.0
    headway_s: float = 1.5

    def next_speed(self, speed: float, wanted: float, gap_m: float, leader_speed: float) -> float:
        """The speed one step later. Speeds are in m/s, and the result may be negative."""
        closing_s = (speed - leader_speed) / (2 * math.sqrt(self.acceleration * self.braking))
        wanted_gap_m = self.standing_gap_m + speed * (self.headway_s + closing_s)
        crowding = wanted_gap_m / max(gap_m, self.standing_gap_m)
        push = self.acceleration * (1 - (speed / wanted) ** self.exponent - crowding**2)
        return speed + STEP_S * min(max(push, -self.braking), self.acceleration)
