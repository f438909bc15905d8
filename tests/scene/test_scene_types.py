from dataclasses import replace

import drives
import numpy as np
import pytest

from roadworks.scene.scene_types import type_of_scene


@pytest.mark.parametrize(
    ("speed", "turn_deg", "expected"),
    [
        (0.1, 0, "stationary"),
        (2, 0, "slow"),
        (9, 20, "urban"),
        (25, 0, "fast"),
        (2, -60, "turns"),
    ],
)
def test_a_scene_is_typed_by_the_recorded_motion_alone(speed, turn_deg, expected):
    drive = drives.drive(4, speed, road=None)
    yaws = np.radians(np.linspace(0, turn_deg, len(drive.poses)))
    drive = replace(drive, poses=np.c_[drive.poses[:, :2], yaws])
    assert type_of_scene(drive, 0, 4) == expected
