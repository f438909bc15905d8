"""IDM traffic, step by step and inside the scorer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scoring.pdm.street import JUNCTION_M, MAP, SPEED, agent, plan, street

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes
from roadworks.scoring.pdm import NAVSIM_VEHICLE, IdmTraffic, Scorer

FAR_BEHIND = np.array([-50.0, 0.0, 0.0])


def boxes(*points, kind=BoxClass.VEHICLE, speed=SPEED):
    count = len(points)
    poses, sizes = (
        np.pad(np.array(points, float), [(0, 0), (0, 1)]),
        np.tile([4.5, 2, 1.5], (count, 1)),
    )
    return Boxes(poses, sizes, np.full(count, speed), np.full(count, kind), np.arange(count) + 7)


def after(steps, cars, ego=FAR_BEHIND, others=None, **options):
    traffic = IdmTraffic.start(MAP, cars, ego, NAVSIM_VEHICLE.size, **options)
    for _ in range(steps):
        traffic = traffic.step(ego, 0.0, others)
    return traffic.boxes


def test_it_takes_over_the_vehicles_that_fit_on_a_lane():
    on_lane, on_top_of_it, off_the_road, on_the_ego = (0, 0.8), (3, 0), (0, -6), (-49, 0)
    driven = after(0, boxes(off_the_road, on_lane, on_top_of_it, on_the_ego))
    assert_array_equal(driven.tracks, [8])
    assert_array_equal(driven.poses, [[0, 0, 0]])
    assert len(after(1, boxes(on_lane, kind=BoxClass.PEDESTRIAN))) == 0


def test_a_vehicle_drives_on_through_lanes_but_navsims_stops_at_the_first_end():
    assert after(100, boxes((-20, 0))).poses[0, 0] == pytest.approx(80, abs=5)
    assert 20 < after(100, boxes((-20, 0)), as_navsim=True).poses[0, 0] < JUNCTION_M[0]


@pytest.mark.parametrize(
    "blocker",
    [{"ego": np.array([60.0, 0, 0])}, {"others": boxes((60, 0), kind=BoxClass.STATIC, speed=0.0)}],
    ids=["the ego", "an obstacle"],
)
def test_vehicles_queue_behind(blocker):
    queue = after(250, boxes((0, 0), (-25, 0)), **blocker)
    gaps_m = -np.diff([60, *queue.poses[:, 0]]) - 4.5
    assert ((gaps_m > 0.5) & (gaps_m < 3)).all()
    assert queue.speeds.max() < 0.2


def test_a_step_leaves_its_start_unchanged():
    start = IdmTraffic.start(MAP, boxes((0, 0)), FAR_BEHIND, NAVSIM_VEHICLE.size)
    assert start.step(FAR_BEHIND, 0.0).boxes.poses[0, 0] == pytest.approx(1.0)
    assert start.boxes.poses[0, 0] == 0


def test_a_car_that_reacts_is_hit_where_its_log_drove_away():
    scene, cruise = street(agent(15, speed=SPEED)), [plan()]
    assert Scorer(scene, "v2").score(cruise).parts["nc"] == 1
    assert Scorer(scene, "v2", reactive=True).score(cruise).parts["nc"] == 0


def test_a_parked_car_stays_in_reactive_traffic():
    scorer = Scorer(street(agent(30, y=-3.2)), "v2", reactive=True)
    assert_array_equal(scorer.score([plan(), plan(left_m=-3)]).parts["nc"], [1, 0])
