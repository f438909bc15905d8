"""What the driver is shown, and what AlpaSim gets back."""

import cv2
import networks
import numpy as np
import pytest
from alpasim_client import (
    FRONT,
    ROUTE_ARCS_M,
    Session,
    bend,
    challenge_route,
    connect,
    encoded,
    grey,
    padded,
)

from roadworks.driver.controls import ConstantVelocity
from roadworks.driver.neural import NeuralDriver
from roadworks.scene.config import ObservationConfig
from roadworks.scene.driving import Frame, Situation
from roadworks.scene.geometry import Polyline, to_local
from roadworks.scene.observation import target_points

TARGETS = ObservationConfig(width_px=8, height_px=8, past_s=(), target_distances_m=(40, 60, 80))
ELSEWHERE = {"xyz": (120, -45, 3), "yaw": 2.9}
POSE = np.array([120, -45, 2.9])


def targets_for(stub, witness, route):
    Session(stub).step(0, route=route, **ELSEWHERE)
    now = witness.seen[-1]
    return target_points(now.route, now.route_progress_m, now.pose, TARGETS)


@pytest.mark.parametrize("radius_m", [np.inf, 60, 15, -15])
@pytest.mark.parametrize("first", [0, 10], ids=["whole", "challenge"])
def test_target_points_lie_at_40_60_and_80_m(stub, witness, radius_m, first):
    route = padded(bend(ROUTE_ARCS_M[first:], 1 / radius_m))
    wanted = bend([40, 60, 80], 1 / radius_m)
    np.testing.assert_allclose(targets_for(stub, witness, route), wanted, atol=0.15)


@pytest.mark.fault(number=13)
def test_target_points_follow_a_lane_change(stub, witness):
    along = np.linspace(0, 100, 1000)
    line = Polyline(np.c_[along, 1.75 * (1 + np.tanh((along - 45) / 8))])
    found = targets_for(stub, witness, padded(line.points_at(ROUTE_ARCS_M[10:])))
    np.testing.assert_allclose(found, line.points_at([40, 60, 80]), atol=0.15)


def test_a_route_that_returns_beside_the_ego_is_not_taken_for_a_whole_one(stub, witness):
    back = np.c_[42 - ROUTE_ARCS_M[10:], np.full(10, 5.0)]
    found = targets_for(stub, witness, padded(back))
    np.testing.assert_allclose(found, [[2, 5], [-18, 5], [-38, 5]], atol=0.01)


@pytest.mark.parametrize(
    ("points", "known"),
    [(slice(10, 16), 2), (slice(10, 12), 1), (slice(10, 11), 0), (slice(0, 9), 0), (slice(0), 0)],
)
def test_target_points_are_absent_where_the_route_has_ended(stub, witness, points, known):
    wanted = bend([40, 60, 80])
    wanted[known:] = np.nan
    found = targets_for(stub, witness, padded(bend(ROUTE_ARCS_M[points])))
    np.testing.assert_allclose(found, wanted, atol=0.01)


def test_an_older_route_stays_where_it_was_sent(stub, witness):
    session = Session(stub)
    session.step(0, route=challenge_route(1 / 60))
    session.show(0.5, grey(0))
    session.place(0.5, xyz=(5, 0, 0))
    session.drive(0.5)
    now = witness.seen[-1]
    found = now.route.points_at(now.route_progress_m + 40)
    np.testing.assert_allclose(found, bend(45, 1 / 60), atol=0.02)


def test_a_left_turn_stays_left(stub, witness):
    witness.curvature = 0.02
    rows = Session(stub).step(0, speed=10, **ELSEWHERE)
    x, y, yaw = to_local(rows[30, [1, 2, 4]], POSE)
    assert rows[30, 0] == 3
    assert y > 8
    np.testing.assert_allclose([x, y, yaw % (2 * np.pi)], [*bend(30, 0.02), 0.6], atol=1e-3)


def test_standstill_keeps_the_heading(stub):
    rows = Session(stub).step(0, speed=0, **ELSEWHERE)
    np.testing.assert_allclose(rows[:, 1:], [[120, -45, 3, 2.9]] * len(rows), atol=1e-5)


def test_a_plan_follows_the_slope(stub):
    rows = Session(stub).step(0, speed=10, pitch=-0.1)
    np.testing.assert_allclose(rows[10, 1:4], [10 * np.cos(0.1), 0, 10 * np.sin(0.1)], atol=1e-4)


@pytest.mark.parametrize(("step_s", "steps"), [(0.1, 12), (0.5, 3)])
def test_it_replans_at_2_hz_and_resamples_in_between(stub, witness, step_s, steps):
    session = Session(stub)
    for step in range(steps):
        now_s = step * step_s
        rows = session.step(now_s, speed=10, xyz=(10 * now_s, now_s, 0))
        assert rows[0, 0] == pytest.approx(now_s)
        assert rows[-1, 0] >= now_s + 2
        np.testing.assert_allclose(rows[:, 1], 10 * rows[:, 0], atol=1e-4)
        np.testing.assert_allclose(rows[:, 2], now_s // 0.5 * 0.5, atol=1e-6)
    assert len(witness.seen) == 3


def test_the_driver_sees_the_front_cameras_frames_of_the_wanted_ages(stub, witness):
    session = Session(stub, cameras=("camera_rear_left_70fov", FRONT))
    for step in range(31):
        session.show(step * 0.103, grey(step))
        session.show(step * 0.103, grey(200), "camera_rear_left_70fov")
    session.place(3.1)
    session.drive(3.1)
    assert [frame.image[0, 0, 0] for frame in witness.seen[-1].frames] == [20, 30]


def test_it_keeps_its_speed_until_its_own_camera_has_fired(stub, witness):
    session = Session(stub, cameras=("other", FRONT))
    assert session.step(0, speed=5, camera="other")[10, 1] == pytest.approx(5)
    assert not witness.seen
    session.step(0.1, speed=5)
    assert len(witness.seen) == 1


@pytest.mark.parametrize("velocities", [[(6, 0, 0)], [(0, -6, 0)], []], ids=["rig", "local", "no"])
def test_the_speed_agrees_with_the_poses(serve, velocities):
    session = Session(connect(serve(ConstantVelocity())), cameras=())
    for time_s in (0, 0.1):
        session.place(time_s, xyz=(0, -6 * time_s, 0), yaw=-np.pi / 2, velocities=velocities)
    np.testing.assert_allclose(session.drive(0.1)[10, 1:3], [0, -6.6], atol=1e-4)


def test_a_network_plans_as_it_does_without_the_server(serve):
    driver = NeuralDriver(networks.shaken(networks.network()), "cpu")
    noise = np.random.default_rng(0).integers(0, 256, (2, 9, 16, 3), np.uint8) // np.uint8(
        [1, 3, 9]
    )
    jpegs = [encoded(cv2.resize(image, (160, 90)), "JPEG") for image in noise]
    session = Session(connect(serve(driver)))
    session.show(0, jpegs[0])
    rows = session.step(1, speed=7, image=jpegs[1], route=challenge_route(0.01), **ELSEWHERE)

    images = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) for jpeg in jpegs]
    frames = [Frame(time_s, image) for time_s, image in enumerate(images)]
    route = Polyline(bend(np.arange(900) / 10, 0.01))
    (plan,) = driver.plan([Situation(1, np.zeros(3), 7, route, 0, frames)])
    np.testing.assert_allclose(
        to_local(rows[:, 1:3], POSE), plan.at(rows[:, 0] - 1)[:, :2], atol=1e-3
    )
