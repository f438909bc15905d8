from dataclasses import replace

import drives
import numpy as np
import pytest
from drives import Other, Steady

from roadworks.scene.drive import Traffic
from roadworks.scoring.open_loop import open_loop_metrics


def metrics(drive, driver):
    return open_loop_metrics(drive, 1.0, driver.plan([None])[0], horizon_s=4)


def collisions(drive, speed=10):
    return [metrics(drive, Steady(speed))[f"collision_{mark}s"] for mark in (1, 2, 3)]


@pytest.mark.parametrize("step_s", [0.1, 0.4, 1.0])
def test_a_plan_that_is_2_m_per_second_too_slow(step_s):
    assert metrics(drives.drive(start=(9, 9, 2)), Steady(8, step_s=step_s)) == pytest.approx(
        {"ade_m": 4.5, "fde_m": 8, "l2_1s_m": 2, "l2_2s_m": 4, "l2_3s_m": 6}
        | {"collision_1s": 0, "collision_2s": 0, "collision_3s": 0}
    )


def test_a_left_turn_matches_only_a_left_turn():
    drive = drives.drive(curvature=0.02, start=(9, 9, 2))
    assert metrics(drive, Steady(10, 0.02))["fde_m"] == pytest.approx(0, abs=1e-9)
    assert metrics(drive, Steady(10, -0.02))["fde_m"] == pytest.approx(100 * (1 - np.cos(0.8)))


def test_a_collision_counts_from_its_time_on():
    assert collisions(drives.drive(others=[Other(26)])) == [0, 1, 1]


def test_others_are_where_they_will_be():
    drive = drives.drive(others=[Other(16, speed=10)])
    assert collisions(drive, speed=10) == [0, 0, 0]
    assert collisions(drive, speed=14) == [0, 0, 1]


def test_collisions_are_undefined_without_boxes():
    assert np.isnan(collisions(drives.drive(others=None))).all()
    drive = drives.drive()
    drive = replace(drive, traffic=Traffic(drive.times_s[:21], drive.traffic.frames[:21]))
    assert collisions(drive) == pytest.approx([0, np.nan, np.nan], nan_ok=True)
