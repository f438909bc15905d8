from dataclasses import dataclass, replace

import av
import drives
import numpy as np
import pandas as pd
import pytest
from drives import Other, Steady, Swatches

from roadworks.benchmarks.open_loop import OpenLoop
from roadworks.benchmarks.reprojected import Reprojected
from roadworks.driver.controls import ConstantVelocity, Expert
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.logs.reader import read_log
from roadworks.scene.drive import Traffic
from roadworks.scene.rendering import CAMERA, Renderer


def prepared(log, **settings):
    config = drives.config("benchmarks=[sim-reprojected]").benchmarks["sim-reprojected"]
    benchmark = Reprojected(config.model_copy(update={"videos": 0, **settings}), "render")
    benchmark.add(log)
    return benchmark


def filmed(drive, step_s=0.1):
    return Log(drive, Swatches(drives.times(drive.duration_s, step_s)), CAMERA.calibration)


def outcome(drive, driver):
    return prepared(filmed(drive)).table(driver, None).iloc[0]


@pytest.mark.parametrize(
    ("driver", "reason"),
    [
        (Steady(10, 0.003), "too_far_aside"),
        (Steady(10, -0.15), "turned_too_far"),
        (Steady(20), "too_far_ahead"),
        (Steady(3), "too_far_behind"),
    ],
)
def test_leaving_the_range_ends_the_rollout_with_a_reason_and_its_progress(driver, reason):
    row = outcome(drives.drive(15), driver)

    assert (row["out_of_range"], row["failure"], row["offroad"]) == (reason, None, 0)
    assert 0 < row["score"] == pytest.approx(100 * row["progress"] / 0.8)
    assert row["score"] < 80
    assert driver.calls[-1][0].time_s < 7


def test_passing_the_end_of_the_recording_is_finishing():
    row = outcome(drives.drive(8), Steady(12))
    assert (row["score"], row["out_of_range"]) == (100, None)


def test_what_needs_a_map_or_boxes_is_null_without_them():
    bare = prepared(filmed(drives.drive(others=None, road=None)))
    table = bare.table(Expert(), None)
    assert (table["score"][0], table["rendered"][0]) == (100, False)
    assert table[["offroad", "collision_at_fault"]].isna().all(axis=None)
    assert np.isnan([bare.details(table)[name] for name in ("offroad", "collision_at_fault")]).all()

    drive = drives.drive()
    half = replace(drive, traffic=Traffic(drive.times_s[:30], drive.traffic.frames[:30]))
    assert pd.isna(outcome(half, Expert())["collision_at_fault"])
    assert outcome(drive, Expert())["collision_at_fault"] == 0


def test_with_a_map_and_boxes_faults_score_zero():
    crash = outcome(drives.drive(6, 10, -1.6, others=[Other(38)]), ConstantVelocity())
    astray = outcome(drives.drive(road=drives.road(2.2)), Steady(10, 0.005))
    assert list(crash[["score", "collision_at_fault", "offroad"]]) == [0, 1, 0]
    assert list(astray[["score", "collision_at_fault", "offroad"]]) == [0, 0, 1]


def test_the_traffic_is_that_of_the_frame_shown():
    """In the video the car keeps its distance, so a faster ego cannot know that it is close."""
    row = outcome(drives.drive(15, others=[Other(12, speed=10)]), Steady(13))
    assert (row["collision_at_fault"], row["out_of_range"]) == (0, "too_far_ahead")


def test_the_frame_is_the_nearest_in_place_and_then_in_time():
    def shown(drive, speed):
        driver = Steady(speed, frame_ages_s=(0.0,))
        outcome(drive, driver)
        [now] = driver.calls[4]
        return now, now.frames[0].image[64, 128]

    now, colour = shown(drives.drive(), 6)
    assert now.pose[0] < 10 * now.time_s - 5
    assert list(colour) == list(Swatches.colour(int(now.pose[0] + 0.25)))
    now, colour = shown(drives.drive(speed=0), 0)
    assert list(colour) == list(Swatches.colour(30))


def test_the_driver_sees_nearly_what_it_would_have_seen_from_where_it_was():
    drive, driver = drives.drive(6, speed=8), Steady(8, 0.002, frame_ages_s=(1.0, 0.0))
    table = prepared(Log(drive, None)).table(driver, None)
    renderer = Renderer(drive.road)

    assert table["rendered"].all()
    [now] = driver.calls[-1]
    assert now.pose[1] > 1
    true = renderer.render(now.pose, None).astype(int)
    recorded = renderer.render(drive.poses_at(now.time_s), None)
    assert np.abs(now.frames[-1].image - true).mean() < 0.35 * np.abs(recorded - true).mean()


def test_a_frame_from_long_ago_is_decoded_again():
    log = filmed(drives.drive())
    [scene] = prepared(log).scenes.values()
    camera = scene.camera()
    for step in (5, 50, 45, 3, 4):
        assert (camera(step, log.drive.poses[step], None) == Swatches.colour(step)).all()


def test_footage_that_cannot_be_warped_is_refused_before_any_driving():
    @dataclass(frozen=True)
    class LastIsDamaged(Swatches):
        def frames(self, indices):
            if 60 in indices:
                raise UnusableLog("damaged image")
            return super().frames(indices)

    log = filmed(drives.drive())
    for reason, change in {
        "no front camera calibration": {"calibration": None},
        "another size": {"calibration": replace(CAMERA.calibration, width_px=512)},
        "damaged image": {"camera": LastIsDamaged(log.camera.times_s)},
    }.items():
        with pytest.raises(UnusableLog, match=reason):
            prepared(replace(log, **change))
    for times_s in (drives.times(6, 1.0), drives.times(2), np.empty(0)):
        sparse = prepared(replace(log, camera=Swatches(times_s)))
        assert (sparse.scenes, sparse.left_out) == ({}, {"frames too far apart": 1})


@pytest.fixture(scope="module")
def kitti(test_data):
    folders = [log for log in drives.real_logs(test_data) if log.parent.match("kitti*_val")]
    if not folders:
        pytest.skip("the test data has no KITTI validation drive")
    return read_log(folders[0])


def test_it_runs_on_kitti_and_films_the_rollout(kitti, tmp_path):
    expert = prepared(kitti).table(Expert(), tmp_path).iloc[0]
    straight = Steady(3, frame_ages_s=(1.0, 0.0))
    lost = prepared(kitti, videos=1).table(straight, tmp_path).iloc[0]

    assert list(expert[["score", "out_of_range", "rendered"]]) == [100, None, False]
    assert expert[["offroad", "collision_at_fault"]].isna().all()
    assert lost["score"] < 50
    assert lost["out_of_range"]
    with av.open(tmp_path / lost["video"]) as video:
        assert video.streams.video[0].frames > 10


def test_open_loop_runs_on_kitti(kitti, tmp_path):
    benchmark = OpenLoop(drives.config().benchmarks["open-loop"], "skip")
    benchmark.add(kitti)
    table = benchmark.table(Steady(5, frame_ages_s=(1.0, 0.0)), tmp_path)

    assert (table["ade_m"] > 0).all()
    assert table["collision_1s"].isna().all()
    assert not table["rendered"].any()
