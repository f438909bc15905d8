"""Scenes from generated drives and from real logs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from roadworks.logs.reader import read_log
from roadworks.scene.drive import Traffic
from roadworks.scene.geometry import Polyline, to_world
from roadworks.scoring.pdm import (
    PLAN_TIMES_S,
    Scorer,
    State,
    Unscorable,
    lane_map_of,
    scene_from_drive,
    scene_times,
)
from roadworks.sim.world.scenes import MIX, generate_drive


def generated(*tags):
    return generate_drive(0, "val", MIX.index(tags))


def scenes(drive, every_s):
    lane_map = lane_map_of(drive.road)
    return [scene_from_drive(drive, time_s, lane_map) for time_s in scene_times(drive, every_s)]


def straight_ahead(speed):
    return np.outer(PLAN_TIMES_S, [speed, 0, 0])


@pytest.mark.parametrize("tags", sorted(set(MIX)), ids="-".join)
def test_the_expert_keeps_the_rules_along_the_centreline(tags):
    for scene in scenes(generated(*tags), every_s=2.5):
        parts = Scorer(scene, "v2").score([scene.human]).verdict.parts
        assert [parts[name] for name in ("nc", "dac", "ddc", "lk")] == [1] * 4
        assert scene.centreline.project(to_world(scene.human[:, :2], scene.pose))[1].max() < 1


@pytest.mark.parametrize(("tags", "part"), [(("straight", "braking"), "nc"), (("bend",), "dac")])
def test_driving_blindly_ahead_fails_somewhere(tags, part):
    blind = [Scorer(it, "v1").score([straight_ahead(12)]) for it in scenes(generated(*tags), 2.5)]
    assert min(scores.parts[part] for scores in blind) == 0


def test_the_route_takes_one_branch_of_a_fork_with_both_its_lanes():
    drive = generated("fork")
    scene = scene_from_drive(drive, 2.0)
    assert sorted(scene.route_lanes) in ([0, 1, 2, 3], [0, 1, 4, 5])
    assert scene.centreline.project(drive.poses[-1, :2])[1] < 0.5
    assert scene.map.intersections
    assert not lane_map_of(generated("bend").road).intersections


def test_the_oncoming_lane_is_off_the_route():
    assert all(lane % 2 == 0 for lane in scene_from_drive(generated("junction"), 2.0).route_lanes)


def test_the_centreline_goes_on_where_the_route_ends():
    drive = generated("junction")
    standing = replace(
        drive,
        poses=np.tile(drive.poses[0], (len(drive.poses), 1)),
        speeds=drive.speeds * 0,
        route=Polyline(drive.poses[:1, :2]),
        route_progress_m=drive.route_progress_m * 0,
    )
    scene = scene_from_drive(standing, 2.0)
    assert scene.centreline.length_m > 200
    assert np.ptp(scene.centreline.poses[:, 2]) < 0.01


def test_speeds_that_a_log_lacks_come_from_its_poses():
    drive = generated("straight", "cut-in")
    frames = [replace(boxes, speeds=boxes.speeds * np.nan) for boxes in drive.traffic.frames]
    bare = replace(drive, traffic=Traffic(drive.traffic.times_s, frames))
    logged, inferred = (scene_from_drive(it, 1.5).agents.states[:, 0, 3:] for it in (drive, bare))
    assert np.abs(logged).max() > 2
    assert_allclose(inferred, logged, atol=0.1)


def test_a_reversing_ego_has_a_negative_speed():
    drive = generated("straight", "cut-in")
    reversing = replace(drive, poses=drive.poses[::-1], speeds=drive.speeds[::-1])
    assert (scene_from_drive(reversing, 2.0).history[:, State.VX] < -1).all()


def test_an_empty_street_is_scored():
    drive = generated("bend")
    empty = Traffic(drive.traffic.times_s, [boxes[:0] for boxes in drive.traffic.frames])
    scene = scene_from_drive(replace(drive, traffic=empty), 2.0)
    assert Scorer(scene, "v2", reactive=True).score([scene.human]).total > 0.7


def test_what_cannot_be_scored_says_why():
    drive = generated("bend")
    for changes, time_s, reason in [
        ({}, 1.0, "past"),
        ({}, scene_times(drive)[-1] + 0.5, "future"),
        ({"road": None}, 2.0, "no map"),
        ({"road": replace(drive.road, lanes=[])}, 2.0, "no lane"),
        ({"poses": drive.poses + np.array([500, 0, 0])}, 2.0, "no lane"),
        ({"traffic": Traffic(np.empty(0), [])}, 2.0, "unlabelled"),
    ]:
        with pytest.raises(Unscorable, match=reason):
            scene_from_drive(replace(drive, **changes), time_s)


def test_on_real_logs_the_human_beats_standing_and_swerving(test_data):
    splits = sorted((test_data / "real-logs" / "logs").glob("*/"))
    drives = [read_log(log).drive for split in splits for log in sorted(split.glob("*/"))[:2]]
    real = [scene for drive in drives if drive.road for scene in scenes(drive, every_s=6.0)]
    if not real:
        pytest.skip("the test data holds no log with a map")
    totals = []
    for scene in real:
        swerve = np.column_stack([4 * PLAN_TIMES_S, -(PLAN_TIMES_S**2), -PLAN_TIMES_S / 3])
        totals.append(Scorer(scene, "v1").score([scene.human, straight_ahead(0), swerve]).total)
    human, standing, swerving = np.mean(totals, axis=0)
    assert human > 0.75
    assert swerving < standing < human - 0.1  # standing is safe, so it loses only progress


def test_a_maps_own_groups_and_intersections_are_used(test_data):
    logs = sorted(test_data.glob("real-logs/logs/av2-sensor*/*/"))
    if not logs:
        pytest.skip("the test data holds no Argoverse 2 sensor log")
    road = read_log(logs[0]).drive.road
    lane_map = lane_map_of(road)
    groups = {lane.id: lane.group for lane in road.lanes if not lane.bicycles_only}
    assert {lane.id: lane.block for lane in lane_map.lanes.values()} == groups
    assert lane_map.intersections == road.intersections != []
