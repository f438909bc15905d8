from dataclasses import replace

import drives
import numpy as np
import pytest
from drives import Other, Steady

from roadworks.driver.controls import ConstantVelocity, Expert
from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Traffic
from roadworks.scoring.scene_score import score_scene
from roadworks.sim.closed_loop import simulate
from roadworks.sim.config import SimulatorConfig
from roadworks.sim.reactive import ReactiveScene
from roadworks.sim.scene import Scene
from roadworks.sim.world.scenes import generate_drive

CONFIG = SimulatorConfig(warm_up_s=1, replan_s=0.5)


def rollout(drive, driver, kind=ReactiveScene):
    return simulate([kind(drive, 0, drive.duration_s)], driver, CONFIG)[0]


def scored(result):
    return score_scene(result.scene.drive, result.scene.times_s, result.poses, 11, result.boxes)


def xs(result, track):
    return np.array([x for boxes in result.boxes for x in boxes.poses[boxes.tracks == track, 0]])


def test_followers_queue_behind_an_ego_that_stops():
    drive = drives.drive(14, others=[Other(-25, speed=10), Other(-50, speed=10)])
    result = rollout(drive, Steady(0))

    rear_m = result.poses[-1, 0] - 1
    assert rear_m - (xs(result, 0)[-1] + 2) == pytest.approx(2, abs=0.5)
    assert xs(result, 0)[-1] - xs(result, 1)[-1] - 4 == pytest.approx(2, abs=0.5)
    assert np.diff(xs(result, 0), 2).min() / 0.1**2 >= -6.01
    assert scored(result).last_step == 140
    assert scored(rollout(drive, Steady(0), Scene)).last_step < 50


def test_a_late_car_drives_on_at_its_recorded_speed_once_the_way_is_clear():
    class Pausing:
        frame_ages_s, cameras = (), ("front",)

        def plan(self, situations):
            return Steady(0 if situations[0].time_s < 5 else 14).plan(situations)

    result = rollout(drives.drive(16, others=[Other(-25, speed=10)]), Pausing())
    speeds = np.diff(xs(result, 0)) / 0.1
    assert speeds.min() < 4
    assert speeds[-1] == pytest.approx(10)
    assert np.diff(speeds).max() / 0.1 <= 2.01


def test_cross_traffic_waits_for_an_ego_in_its_way():
    drive = drives.drive(9, others=[Other(17, -50, speed=10, yaw=np.pi / 2)])
    assert scored(rollout(drive, Steady(0), Scene)).last_step < 50
    assert scored(rollout(drive, Steady(0))).last_step == 90


def test_a_car_does_not_appear_right_behind_an_ego_that_is_late():
    drive = drives.drive(10, others=[Other(-40, speed=10)])
    frames = [boxes[: int(step >= 50)] for step, boxes in enumerate(drive.traffic.frames)]
    drive = replace(drive, traffic=Traffic(drive.times_s, frames))

    assert len(xs(rollout(drive, Steady(0)), 0)) == 0
    assert xs(rollout(drive, Expert()), 0) == pytest.approx(np.arange(10, 61))


@pytest.mark.parametrize(
    "other",
    [
        Other(-20, 3, speed=10),
        Other(30, speed=8),
        Other(-8),
        Other(17, -8, speed=1.5, yaw=np.pi / 2, kind=BoxClass.PEDESTRIAN, size=(0.6, 0.6, 1.7)),
    ],
    ids=["in the next lane", "ahead", "parked", "on foot"],
)
def test_the_others_do_as_recorded(other):
    drive = drives.drive(8, others=[other])
    for boxes, recorded in zip(rollout(drive, Steady(0)).boxes, drive.traffic.frames, strict=True):
        assert np.array_equal(boxes.poses, recorded.poses)


def test_the_driver_sees_the_traffic_as_it_reacted():
    drive, driver = drives.drive(9, others=[Other(90, speed=10, yaw=np.pi)]), Steady(0)
    driver.frame_ages_s = (0.0,)
    result = rollout(drive, driver)

    [now] = driver.calls[-1]
    render = result.scene.renderer.render
    assert np.array_equal(now.frames[0].image, render(now.pose, result.boxes[85]))
    assert not np.array_equal(now.frames[0].image, render(now.pose, drive.traffic.at(8.5)))


def test_unlabelled_traffic_stays_unlabelled():
    assert rollout(drives.drive(3, others=None), Steady(0)).boxes == [None] * 31


@pytest.mark.parametrize(("index", "event"), [(1, "braking"), (7, "cut-in"), (8, "pedestrian")])
def test_scripted_events_still_happen(index, event):
    drive = generate_drive(0, "test", index)
    assert drive.tags == ("straight", event)
    assert scored(rollout(drive, Expert())).score == 1
    assert scored(rollout(drive, ConstantVelocity())).failure == "collision_at_fault"
