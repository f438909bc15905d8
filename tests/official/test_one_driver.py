"""Every adapter shows the policy the same things, and hands its simulator the same plan.

The moment is 1.5 s into a drive at 5 m/s, round `Arc`'s left turn where the ego follows no plan.
Images are red, with green rising by 100 a second. Blue tells the camera.
"""

import sys
import tempfile
from pathlib import Path

import drives
import networks
import numpy as np
import pytest
from alpasim_client import Session, connect, encoded
from shimmed import INSTALL, Arc, Driven, adapter_for

from roadworks.benchmarks.official.adapter import Shard
from roadworks.benchmarks.official.local_launch import _free_ports
from roadworks.benchmarks.official.order import PORTS, open_adapter
from roadworks.driver.neural import NeuralDriver
from roadworks.scene.config import HISTORY_AGES_S, ObservationConfig
from roadworks.scene.driving import Frame, Situation
from roadworks.scene.geometry import Polyline, interpolate, to_local, to_world
from roadworks.scene.observation import ego_history, stack_frames, stack_views

SHARED_TIMES_S = np.arange(1, 9) * 0.5
NOW_S, SPEED = 1.5, 5.0
BLUES = {"front": 0, "front_left": 1, "front_right": 2}


def image_at(time_s, camera="front"):
    return np.full((9, 16, 3), [200, 100 * time_s, BLUES[camera]], np.uint8)


def through_alpasim(name, driver, folder):
    adapter = open_adapter(drives.config("profile=full").benchmarks[name])
    names, pose = adapter.config.cameras, np.array([30.0, -20.0, -3.0])
    camera = names["front"]
    with _free_ports() as port:
        shard = Shard((), folder, tuple(range(port, port + PORTS)))
        with adapter.serve(driver, shard):
            session = Session(connect(f"127.0.0.1:{port}"), names.values())
            for time_s in (0.0, 0.5, 1.0, NOW_S):
                x, y, yaw = to_world(Arc().at(time_s - NOW_S), pose)  # the yaw passes pi
                where = {"xyz": (x, y, 0), "yaw": yaw}
                for side in ("front_right", "front_left"):
                    session.show(time_s, encoded(image_at(time_s, side)), names[side])
                rows = session.step(time_s, SPEED, encoded(image_at(time_s)), None, camera, **where)
    poses = np.c_[rows[:, 1:3], np.unwrap(rows[:, 4])]
    return to_local(interpolate(NOW_S + SHARED_TIMES_S, rows[:, 0], poses), pose)


def through_a_shim(name, driver, folder):
    adapter = adapter_for(INSTALL[name](folder / "data"), sys.executable)
    (shard := folder / "shard").mkdir()
    plans = Driven(adapter, driver, shard, slice(6 if name == "navsim-v2" else 1)).plans
    if name == "hugsim":  # right and forward, every 0.25 s
        return plans[6][:, ::-1] * [1, -1]
    return plans[15][4::5] if name == "odyssey" else plans[0]


@pytest.fixture(params=["alpasim-physical-ai", "alpasim-nuplan", *INSTALL])
def received(request):
    """A driver's plan as the simulator gets it, in the ego's frame. HUGSIM takes no headings."""
    through = through_a_shim if request.param in INSTALL else through_alpasim
    with tempfile.TemporaryDirectory() as folder:  # short enough for a Unix socket
        yield lambda driver: through(request.param, driver, Path(folder))


@pytest.fixture(scope="module")
def driver():
    return NeuralDriver(networks.shaken(networks.network(model=lambda _: networks.PLUGIN)), "cpu")


def direct_plan(driver, images, speed=SPEED):
    frames = [Frame(NOW_S - 1, images[0]), Frame(NOW_S, images[1])]
    now = Situation(NOW_S, np.zeros(3), speed, Polyline(np.zeros((1, 2))), 0.0, frames)
    return driver.plan([now])[0].at(SHARED_TIMES_S)


@pytest.mark.fault(number=11)
def test_identical_inputs_give_the_same_plan(received, driver):
    plan, (past, current) = received(driver), map(image_at, (NOW_S - 1, NOW_S))

    def distance_to(*inputs):
        return np.abs(plan - direct_plan(driver, *inputs)[:, : plan.shape[1]]).max()

    assert distance_to([past, current]) < 1e-4
    # This network would notice the usual mistakes.
    assert distance_to([past[..., ::-1], current[..., ::-1]]) > 1e-3
    assert distance_to([current, current]) > 1e-3
    assert distance_to([past, current], 0.0) > 1e-3


@pytest.mark.parametrize("recipe", ["vital", "drivelaw"])
def test_a_recipe_hands_every_simulator_its_plan_for_what_it_was_shown(received, recipe):
    driver = NeuralDriver(networks.shaken(networks.network(f"recipe={recipe}")), "cpu")
    seen, plan = [], driver.plan
    driver.plan = lambda situations: seen.extend(situations) or plan(situations)
    got = received(driver)
    now = next(one for one in seen if np.array_equal(one.frames[-1].image, image_at(NOW_S)))
    assert got == pytest.approx(plan([now])[0].at(SHARED_TIMES_S)[:, : got.shape[1]], abs=1e-3)


def test_each_cameras_frames_keep_their_place(received):
    cameras = "front", "front_right", "front_left"
    received(driver := Arc(cameras=cameras))
    shown = ObservationConfig(
        width_px=16, height_px=9, past_s=[1.0], target_distances_m=[40], cameras=cameras
    )
    meant = [image_at(time_s, camera) for camera in cameras for time_s in (NOW_S - 1, NOW_S)]
    assert np.array_equal(stack_views(driver.seen[-1].frames, shown), stack_frames(meant))


def test_the_history_is_the_turn_that_the_ego_came_round(received):
    received(left := Arc())
    now = left.seen[-1]
    history = ego_history(now.trail, now.time_s, now.pose, now.speed)
    assert history[0, 1] > 1.3
    # Between poses that are 0.5 s apart, a chord cuts the turn by 0.04 m.
    assert history == pytest.approx(left.at(-np.array(HISTORY_AGES_S)), abs=0.045)


@pytest.mark.fault(number=8)
@pytest.mark.fault(number=9)
def test_a_left_turn_stays_left_and_keeps_its_speed(received):
    plan = received(left := Arc())
    meant = left.at(SHARED_TIMES_S)[:, : plan.shape[1]]
    assert plan[-1, 1] > 9
    assert plan == pytest.approx(meant, abs=1e-3)
    assert left.seen[-1].speed == pytest.approx(SPEED)


@pytest.mark.fault(number=8)
def test_standstill_gives_a_finite_heading(received):
    plan = received(Arc(speed=0.0))
    assert plan == pytest.approx(np.zeros_like(plan), abs=1e-5)
