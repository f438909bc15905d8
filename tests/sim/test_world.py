from collections import Counter

import drives
import numpy as np
import pytest

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.driver.controls import ConstantVelocity, Expert
from roadworks.logs.log import Log
from roadworks.sim.world.scenes import MIX, SPLITS, generate_drive


@pytest.fixture(scope="module")
def scenes():
    return [generate_drive(0, "test", index) for index in range(2 * len(MIX))]


@pytest.fixture(scope="module")
def benchmark(scenes):
    benchmark = ClosedLoop(drives.config().benchmarks["sim-closed-loop"], "skip")
    for drive in scenes:
        benchmark.add(Log(drive, None))
    return benchmark


def test_the_expert_drives_it(benchmark, tmp_path):
    assert benchmark.table(Expert(), tmp_path)["score"].mean() >= 95


def test_constant_velocity_does_not(benchmark, tmp_path):
    table = benchmark.table(ConstantVelocity(), tmp_path)
    assert table["score"].mean() <= 45
    assert table.explode("tags").groupby("tags")["score"].mean().max() <= 50


def test_each_hard_kind_is_in_15_percent_of_the_scenes_or_more(scenes):
    counts = Counter(tag for drive in scenes for tag in drive.tags)
    assert min(counts[kind] for kind in ("bend", "fork", "braking", "cut-in")) >= 0.15 * len(scenes)
    assert min(counts["junction"], counts["pedestrian"]) > 0


def test_scenes_are_what_their_tags_say(scenes):
    for drive in scenes:
        turn_rad = np.ptp(drive.poses[:, 2])
        if "straight" in drive.tags:
            assert turn_rad < 0.01, drive.name
        if drive.tags in [("bend",), ("fork",)]:
            assert turn_rad > 0.2, drive.name
        if {"braking", "cut-in", "pedestrian"} & set(drive.tags):
            assert (np.maximum.accumulate(drive.speeds) - drive.speeds).max() > 2, drive.name


def test_forks_are_taken_both_ways(scenes):
    forks = [drive.poses[:, 2] for drive in scenes if "fork" in drive.tags]
    assert {np.sign(yaws[-1] - yaws[0]) for yaws in forks} == {-1, 1}


def test_a_scene_follows_from_its_seed_split_and_index(scenes):
    assert np.array_equal(generate_drive(0, "test", 1).poses, scenes[1].poses)
    keys = [(0, split, 1) for split in SPLITS] + [(1, "test", 1), (0, "test", 1 + len(MIX))]
    assert len({tuple(generate_drive(*key).route.points[0]) for key in keys}) == len(keys)
