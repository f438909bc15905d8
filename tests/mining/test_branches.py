"""Branches and recoveries, from an ego that keeps its speed where the recording stopped."""

import drives
import numpy as np
import pytest
from drives import Other, Steady

from roadworks.mining.branches import branches
from roadworks.mining.config import RecoveriesConfig
from roadworks.mining.failure import Failure
from roadworks.mining.recoveries import recoveries, rejoining
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import shifted, to_local, to_world
from roadworks.scoring.scene_score import score_scene
from roadworks.sim.closed_loop import simulate
from roadworks.sim.config import SimulatorConfig
from roadworks.sim.scene import Scene

TIMES_S = drives.times(5.0)[1:]
SEARCH = RecoveriesConfig(
    logs=None, before_s=9, every_s=0.1, horizon_s=4, shards=1, settle_s=(0.5, 2)
)


def failure(drive, driver):
    scene = Scene(drive, 0.0, drive.duration_s)
    [rollout] = simulate([scene], driver, SimulatorConfig(warm_up_s=1, replan_s=0.5))
    result = score_scene(drive, scene.times_s, rollout.poses, rollout.first_driven_step)
    assert result.failure
    return Failure(rollout, result.last_step, ("front",))


def straight(speed, deceleration=1e-9):
    moving_s = np.minimum(TIMES_S, speed / deceleration)
    return Plan(TIMES_S, drives.arc(speed * moving_s - deceleration * moving_s**2 / 2))


@pytest.fixture(scope="module")
def crash():
    """The recording stops after 40 m, with 3 m to spare."""
    return failure(drives.drive(8.0, 10.0, -1.25, others=[Other(48)]), Steady(10.0))


def test_the_simulator_tells_a_plan_that_stops_from_one_that_crashes_or_swerves_off(crash):
    swerve = Plan(TIMES_S, drives.arc(10 * TIMES_S, 0.03))
    found = list(branches(crash.rollout, 20, [swerve, straight(10), stop := straight(10, 3)], 3.0))
    assert [(one.failed, one.certified) for one in found] == [(0, 1), (1, 0), (1, 0)]
    assert found[0].plan is stop  # it stays nearest to the recording
    assert next(branches(crash.rollout, 20, [straight(10)], 1.0)).certified


def test_a_branch_that_is_hit_from_behind_is_neither_failed_nor_certified():
    drive = drives.drive(8.0, others=[Other(-12, speed=10)])
    [found] = branches(failure(drive, Steady(10.0, 0.02)).rollout, 10, [straight(10, 5)], 3.0)
    assert (found.failed, found.certified) == (False, False)


def test_a_branch_starts_from_the_rollouts_own_speed_and_steering():
    rollout = failure(drives.drive(8.0), Steady(7.0, 0.02)).rollout
    vehicle = rollout.vehicle_at(40)
    assert vehicle.speed == pytest.approx(7.0, abs=0.1)
    assert np.tan(vehicle.steering_rad) / drives.CAR.wheelbase_m == pytest.approx(0.02, rel=0.05)


def test_recoveries_stop_short_of_the_car_ever_harder_until_it_is_too_late(crash):
    lessons, poses = recoveries(crash, TIMES_S, SEARCH), crash.rollout.poses
    assert [one.step for one in lessons] == list(range(10, 10 + len(lessons)))
    assert 20 < lessons[-1].step < crash.step - 4
    assert all(poses[one.step, 0] + one.plan.poses[-1, 0] < 43.5 for one in lessons)
    assert lessons[-1].plan.at(1.0)[0] < lessons[0].plan.at(1.0)[0] - 1


def test_a_failure_that_the_recording_shares_teaches_nothing():
    through_a_car = failure(drives.drive(8.0, others=[Other(40)]), Steady(10.0))
    assert recoveries(through_a_car, TIMES_S, SEARCH) == []


@pytest.mark.parametrize("curvature", [0.0, 0.03])
def test_on_the_recording_the_way_back_is_the_recording(curvature):
    drive = drives.drive(8.0, 8.0, 0.5, curvature)
    pose = drive.poses_at(2.0)
    plan = rejoining(drive, 2.0, pose, drive.speed_at(2.0), TIMES_S, 1.0)
    assert plan.poses == pytest.approx(to_local(drive.poses_at(2.0 + TIMES_S), pose), abs=0.01)


@pytest.mark.parametrize(("ahead_m", "ends_m"), [(3.0, 70.0), (-6.0, 64.0)])
def test_an_early_ego_falls_back_and_a_late_one_does_not_catch_up(ahead_m, ends_m):
    pose = shifted(np.array([20.0, 0, 0]), ahead_m, 1.5) + np.array([0, 0, 0.1])
    plan = rejoining(drives.drive(), 2.0, pose, 10.0, TIMES_S, 0.5)  # past the recording's end
    assert to_world(plan.poses[-1], pose) == pytest.approx([ends_m, 0, 0], abs=0.02)
    assert abs(rejoining(drives.drive(), 2.0, pose, 10.0, TIMES_S / 100, 0.5).poses[0, 1]) < 1e-4


def test_a_standing_ego_neither_reverses_nor_slides_sideways():
    plan = rejoining(drives.drive(speed=0.0), 2.0, np.array([1.0, 0.5, 0.2]), 0.0, TIMES_S, 1.0)
    assert plan.poses == pytest.approx(0, abs=1e-6)
