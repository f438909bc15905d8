"""Rollouts as moving boxes: what the checks against the map and the traffic share."""

from typing import NamedTuple

import numpy as np

from roadworks.scene.drive import Vehicle
from roadworks.scene.geometry import Array, direction
from roadworks.scoring.pdm.scene import State, speeds_of


class Motion(NamedTuple):
    """N rollouts of the ego's box, in the map's frame."""

    centres: Array  # (N, 41, 2)
    headings: Array  # (N, 41, 2) unit vectors
    speeds: Array  # (N, 41) in m/s, unsigned
    half_length_m: float
    half_width_m: float
    axle_to_centre_m: float

    @classmethod
    def of(cls, states: Array, vehicle: Vehicle) -> "Motion":
        headings, ahead_m = direction(states[..., State.YAW]), float(vehicle.axle_to_centre_m)
        centres = np.ascontiguousarray(states[..., :2] + ahead_m * headings)
        half_size = vehicle.length_m / 2, vehicle.width_m / 2
        return cls(centres, headings, speeds_of(states), *half_size, ahead_m)
