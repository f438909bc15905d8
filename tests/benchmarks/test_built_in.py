import math
from dataclasses import dataclass, replace

import drives
import pandas as pd
import pytest
from drives import Other, Steady, Swatches

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.benchmarks.open_loop import OpenLoop
from roadworks.driver.controls import Expert
from roadworks.errors import UsageError
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.logs.reader import read_log
from roadworks.scoring.scene_score import score_scene


def closed_loop(*recordings, videos=0):
    config = drives.config().benchmarks["sim-closed-loop"].model_copy(update={"videos": videos})
    benchmark = ClosedLoop(config, "skip")
    for drive in recordings:
        benchmark.add(Log(drive, None))
    return benchmark


def open_loop(*logs):
    benchmark = OpenLoop(drives.config().benchmarks["open-loop"], "skip")
    for log in logs:
        benchmark.add(log)
    return benchmark


def filmed(duration_s, **options):
    return Log(drives.drive(duration_s, **options), Swatches(drives.times(duration_s, 0.5)))


def test_a_long_log_is_cut_into_equal_scenes_and_a_short_one_left_out():
    scenes = closed_loop(drives.drive(45, speed=5)).scenes.values()
    assert [(scene.start_s, scene.end_s) for scene in scenes] == [(0, 15), (15, 30), (30, 45)]
    with pytest.raises(UnusableLog, match="too short"):
        closed_loop(drives.drive(3))


def test_leaving_the_corridor_is_no_incident():
    failures = [None, "offroad", "collision_at_fault", "left_corridor_laterally"]
    table = pd.DataFrame({"failure": failures, "distance_m": [1500, 200, 300, 1000]})
    assert closed_loop().details(table) == dict.fromkeys(failures[1:], 0.25) | {
        "km": 3,
        "km_per_incident": 1.5,
    }
    assert math.isnan(closed_loop().details(table.iloc[[0, 3]])["km_per_incident"])


def test_videos_show_a_failure_and_then_another_kind_of_scene(tmp_path):
    cases = [("a", []), ("a", [Other(25)]), ("b", [])]
    recordings = [
        replace(drives.drive(4, others=others, name=f"a_val/{row}"), tags=(tag,))
        for row, (tag, others) in enumerate(cases)
    ]
    table = closed_loop(*recordings, videos=2).table(Steady(10, frame_ages_s=[0]), tmp_path)

    assert list(table["score"]) == [100, 0, 100]
    assert list(table["video"].notna()) == [False, True, True]
    assert {path.name for path in tmp_path.iterdir()} == set(table["video"].dropna())


def test_on_real_maps_the_expert_fails_only_where_the_recording_does(test_data, tmp_path):
    logs = drives.real_logs(test_data, having="map.arrow")
    benchmark = closed_loop(*(read_log(folder).drive for folder in logs))
    table = benchmark.table(Expert(), tmp_path)

    for scene, score in zip(benchmark.scenes.values(), table["score"], strict=True):
        replay = score_scene(scene.drive, scene.times_s, scene.drive.poses_at(scene.times_s), 11)
        assert score >= 100 * replay.score, scene.drive.name
    assert table["score"].mean() >= 90


def test_open_loop_counts_the_moments_that_it_leaves_out():
    benchmark = open_loop(filmed(7))
    assert [name.partition("@")[2] for name in benchmark.scenes] == ["1.00s", "2.00s", "3.00s"]
    assert benchmark.left_out == {
        "too near the start of its log": 1,
        "too near the end of its log": 4,
    }


def test_open_loop_shows_each_moment_its_own_frames_in_batches(tmp_path):
    driver = Steady(10, frame_ages_s=(1.0, 0.5, 0.0))
    open_loop(filmed(20, name="a_val/x"), filmed(20, name="a_val/y")).table(driver, tmp_path)

    assert [len(call) for call in driver.calls] == [32]
    for now in driver.calls[0]:
        assert [now.time_s - frame.time_s for frame in now.frames] == [1, 0.5, 0]
        for frame in now.frames:
            assert (frame.image == Swatches.colour(round(2 * frame.time_s))).all()


def test_the_collision_rate_leaves_out_scenes_without_boxes(tmp_path):
    crash = filmed(5, others=[Other(26)], name="a_val/crash")
    benchmark = open_loop(crash, filmed(5, others=None), filmed(5, name="a_val/clear"))
    table = benchmark.table(Steady(10), tmp_path)

    assert benchmark.details(table)["collision_2s"] == 0.5
    assert math.isnan(benchmark.details(table.iloc[[1]])["collision_2s"])


def test_a_plan_shorter_than_the_horizon_is_refused(tmp_path):
    with pytest.raises(UsageError, match="A plan of 3 s is short of horizon_s=4"):
        open_loop(filmed(5)).table(Steady(10, horizon_s=3), tmp_path)


def test_a_damaged_past_frame_shows_before_any_driving():
    @dataclass(frozen=True)
    class FirstIsDamaged(Swatches):
        def frames(self, indices):
            if 0 in indices:
                raise UnusableLog("damaged image")
            return super().frames(indices)

    with pytest.raises(UnusableLog, match="damaged image"):
        open_loop(Log(drives.drive(), FirstIsDamaged(drives.times(6))))
