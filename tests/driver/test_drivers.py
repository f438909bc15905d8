from dataclasses import replace

import caches
import drives
import networks
import numpy as np
import pytest
import torch

from roadworks.benchmarks.open_loop import OpenLoop
from roadworks.cache.database import read_sample
from roadworks.driver.controls import ConstantVelocity, Expert
from roadworks.driver.episode import Episode
from roadworks.driver.neural import NeuralDriver
from roadworks.errors import RoadworksError
from roadworks.logs.reader import read_log
from roadworks.logs.writer import write_log
from roadworks.scene.config import HISTORY_AGES_S
from roadworks.scene.driving import Frame, Situation
from roadworks.scene.geometry import to_local
from roadworks.scene.rendering import RenderedFootage

DRIVE = drives.drive(6, 8, 1, 0.01, [drives.Other(40, 2)], start=(0, -1, 0.1))


def situation(time_s, frames=()):
    pose, speed = DRIVE.poses_at(time_s), DRIVE.speed_at(time_s)
    return Situation(time_s, pose, speed, DRIVE.route, DRIVE.progress_at(time_s), frames, DRIVE)


def grey(time_s, value):
    return Frame(time_s, np.full((90, 161, 3), value, np.uint8))


@pytest.fixture
def driver():
    return NeuralDriver(networks.network(model=lambda _: networks.PLUGIN), "cpu")


@pytest.mark.parametrize("storage", ["mp4", "jpeg_binary"])
@pytest.mark.fault(number=11)
def test_a_benchmark_shows_the_driver_what_the_cache_holds(driver, tmp_path, storage):
    footage = RenderedFootage(DRIVE, DRIVE.times_s)
    log = write_log(tmp_path, DRIVE, footage, camera_storage=storage)
    caches.build(log, tmp_path / "out", rate_hz=1)
    cached = read_sample(tmp_path / "out", 1)

    benchmark = OpenLoop(drives.config().benchmarks["open-loop"], "skip")
    benchmark.add(read_log(log))
    spy = drives.Steady(8, frame_ages_s=driver.frame_ages_s)
    benchmark.table(spy, tmp_path)
    seen = driver.observe(spy.calls[0][1])

    def distance(image):
        return np.abs(image.astype(int) - cached["image"]).mean()

    assert distance(seen.image) < 3  # the cache's JPEG
    assert distance(seen.image[::-1]) > 15
    assert distance(np.roll(seen.image, 64, axis=1)) > 1.5 * distance(seen.image)
    assert seen.speed == pytest.approx(cached["speed"])
    assert seen.history == pytest.approx(cached["history"], abs=1e-4)
    assert seen.target_points == pytest.approx(cached["target_points"], abs=1e-4)


@pytest.mark.parametrize(
    ("times_s", "past"),
    [([2.0], 0), ([0.5, 0.9, 1.5, 2.0], 1), ([1.5, 2.0], 0), ([1.6, 2.0], 1), ([0.3, 2.0], 1)],
)
def test_the_current_frame_stands_in_for_a_missing_past_one(driver, times_s, past):
    image = driver.observe(situation(2, [grey(t, row) for row, t in enumerate(times_s)])).image
    assert (image[:, :64] == past).all()
    assert (image[:, 64:] == len(times_s) - 1).all()


def test_the_history_is_the_same_in_a_simulator_as_in_the_recording(driver):
    spy = drives.Steady(8)
    episode = Episode(spy)
    for time_s in np.arange(21) / 10:
        x, y, yaw = DRIVE.poses_at(time_s)
        pose = np.array([x, y, yaw + 2 * np.pi * (time_s > 1.2)])  # as where a yaw wraps
        episode.poses(time_s, pose, DRIVE.speed_at(time_s), DRIVE.route, np.ones(1))
    first, last = (driver.observe(replace(spy.calls[at][0], frames=[grey(0, 0)])) for at in (0, -1))

    recorded = to_local(DRIVE.poses_at(2 - np.array(HISTORY_AGES_S)), DRIVE.poses_at(2))
    assert last.history == pytest.approx(recorded, abs=1e-6)
    assert first.history == pytest.approx(np.outer(HISTORY_AGES_S, [-8, 0, 0]), abs=1e-6)


def test_many_situations_get_their_own_timed_plans(driver):
    situations = [situation(1, [grey(1, 6 * row)]) for row in range(40)]
    plans = driver.plan(situations)

    assert len(plans) == 40
    assert plans[0].times_s == pytest.approx(np.arange(1, 9) * 0.5)
    assert plans[37].poses == pytest.approx(driver.plan(situations[37:38])[0].poses, abs=1e-5)
    assert plans[37].poses != pytest.approx(plans[5].poses, abs=1e-3)


def test_a_diverged_network_gives_a_clear_error(driver):
    torch.nn.init.constant_(next(driver.network.parameters()), torch.nan)
    with pytest.raises(RoadworksError, match="plan that is not finite"):
        driver.plan([situation(1, [grey(1, 0)])])


def test_constant_velocity_goes_straight_on():
    assert ConstantVelocity().plan([situation(2)])[0].at(3.0) == pytest.approx([30, 0, 0])


def test_the_expert_heads_back_to_the_recording():
    now = replace(situation(0), pose=np.array([0, 1, 0.1]))
    assert Expert().plan([now])[0].at(0.1)[1] == pytest.approx(-2, abs=0.02)


def test_the_expert_does_not_brake_for_the_end_of_its_log():
    [plan] = Expert().plan([situation(5.5)])
    assert np.hypot(*np.diff(plan.at([1.0, 2.0]), axis=0)[0, :2]) == pytest.approx(14)
