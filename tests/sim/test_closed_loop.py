import av
import drives
import numpy as np
import pytest
from drives import Steady

from roadworks.driver.controls import Expert
from roadworks.sim.closed_loop import simulate
from roadworks.sim.config import SimulatorConfig
from roadworks.sim.scene import Scene
from roadworks.sim.video import film_rollout, write_video


def rollout(drive, driver, warm_up_s=1.0, replan_s=0.5):
    config = SimulatorConfig(warm_up_s=warm_up_s, replan_s=replan_s)
    return simulate([Scene(drive, 0, drive.duration_s)], driver, config)[0]


def speeds(poses):
    return np.hypot(*np.diff(poses[:, :2], axis=0).T) / 0.1


@pytest.mark.parametrize("step_s", [0.1, 0.25, 0.5, 1.0])
@pytest.mark.fault(number=9)
def test_a_plan_is_driven_at_its_speed_whatever_its_time_step(step_s):
    poses = rollout(drives.drive(8, speed=10), Steady(7, step_s=step_s)).poses
    assert speeds(poses)[:10] == pytest.approx(10)
    assert speeds(poses)[-10:] == pytest.approx(7, abs=0.05)


@pytest.mark.parametrize("curvature", [0.03, -0.03], ids=["left", "right"])
@pytest.mark.parametrize("heading", [0, 3.0, -2.0])
def test_a_turn_keeps_its_side_and_its_radius(heading, curvature):
    poses = rollout(drives.drive(speed=8, start=(5, 5, heading)), Steady(8, curvature)).poses
    driven_m = speeds(poses)[-20:].sum() * 0.1
    assert (poses[-1, 2] - poses[-21, 2]) / driven_m == pytest.approx(curvature, rel=0.1)


@pytest.mark.parametrize("speed", [0, -5], ids=["stop", "reverse"])
def test_the_ego_brakes_within_its_limits_and_then_stands(speed):
    poses = rollout(drives.drive(speed=16), Steady(speed)).poses
    assert poses[-1] == pytest.approx([16 + 16**2 / (2 * 8), 0, 0], abs=0.3)
    assert np.diff(poses[:, 0]).min() == pytest.approx(0, abs=1e-6)


def test_the_expert_stays_on_the_recording():
    drive = drives.drive(8, speed=14, acceleration=-1.5, curvature=0.02)
    assert np.abs(rollout(drive, Expert()).poses - drive.poses).max() < 0.3


def test_scenes_share_each_call_and_drive_as_they_would_alone():
    config = SimulatorConfig(warm_up_s=1, replan_s=0.5)
    scenes = [Scene(drives.drive(3), 0, 3), Scene(drives.drive(9, 5, curvature=0.03), 5, 9)]
    driver = Steady(7, 0.01)
    together = simulate(scenes, driver, config)

    assert [len(call) for call in driver.calls] == [2, 2, 2, 2, 1, 1]
    for scene, joint in zip(scenes, together, strict=True):
        assert joint.poses == pytest.approx(simulate([scene], driver, config)[0].poses)


@pytest.mark.parametrize("replan_s", [0.1, 0.5, 0.7, 2.0])
def test_the_driver_gets_the_frames_it_asks_for_from_where_it_was(replan_s):
    drive, driver = drives.drive(4), Steady(6, 0.02, frame_ages_s=(1.0, 0.0))
    result = rollout(drive, driver, replan_s=replan_s)

    for [now] in driver.calls:
        assert [now.time_s - frame.time_s for frame in now.frames] == pytest.approx([1, 0])
    for frame in now.frames:
        pose = result.poses[round(frame.time_s * 10)]
        assert np.array_equal(frame.image, result.scene.renderer.render(pose, None))


def test_without_a_warm_up_there_is_no_past_at_first():
    driver = Steady(10, frame_ages_s=(1.0, 0.0))
    rollout(drives.drive(2), driver, warm_up_s=0)
    times_s = [[frame.time_s for frame in now.frames] for [now] in driver.calls]
    assert times_s == [[0], [0, 0.5], [0, 1], [0.5, 1.5]]


def test_the_route_goes_on_from_the_ego_and_not_from_the_recording():
    driver = Steady(3)
    rollout(drives.drive(), driver)
    [now] = driver.calls[-1]
    assert now.route_progress_m == pytest.approx(now.pose[0])
    assert now.route_progress_m < 40
    assert now.frames == []


def test_a_video_has_a_frame_for_each_step_that_counted(tmp_path):
    write_video(film_rollout(rollout(drives.drive(3), Expert()), 14), tmp_path / "rollout.mp4")
    with av.open(tmp_path / "rollout.mp4") as video:
        assert video.streams.video[0].codec.name == "h264"
        assert [frame.time for frame in video.decode(video=0)] == pytest.approx(drives.times(1.4))
