from dataclasses import replace

import drives
import numpy as np
import pyarrow as pa
import pytest
from drives import Other, Swatches
from py123d import datatypes as dt
from py123d.api import SceneFilter, get_filtered_scenes
from py123d.api.utils import arrow_helper, arrow_metadata_utils
from py123d.geometry import PoseSE3

from roadworks.logs.catalog import UnusableLog
from roadworks.logs.reader import read_log
from roadworks.logs.writer import RENDERED_CAMERA, write_log
from roadworks.scene.classes import BoxClass
from roadworks.scene.geometry import wrap_angle
from roadworks.scene.rendering import RenderedFootage
from roadworks.scene.road import Lane
from roadworks.sim.world.scenes import CAMERA_TIMES_S, generate_drive

F_THETA = dt.FThetaCameraMetadata(
    "wide", dt.CameraID.FTCAM_F0, None, 256, 128, RENDERED_CAMERA.camera_to_imu_se3
)


def rewrite(path, change):
    arrow_helper.write_arrow_table(change(arrow_helper.read_arrow_table(path)), path)


def with_header(table, metadata):
    schema = arrow_metadata_utils.add_metadata_to_arrow_schema(table.schema, metadata)
    return table.replace_schema_metadata(schema.metadata)


def test_a_drive_comes_back_as_it_was_written(tmp_path):
    others = [Other(10 * kind, 4, speed=kind / 2, yaw=kind - 2.0, kind=kind) for kind in BoxClass]
    # The heading passes half a turn, where a quaternion wraps.
    drive = drives.drive(3, 5, 1, curvature=0.05, others=others, start=(20, -3, 2.9))
    drive = replace(drive, tags=("bend", "braking"))
    read = read_log(write_log(tmp_path, drive, None)).drive

    assert (read.name, read.vehicle, read.tags) == (drive.name, drive.vehicle, drive.tags)
    for field in ("times_s", "poses", "speeds"):
        assert getattr(read, field) == pytest.approx(getattr(drive, field), abs=1e-6)
    assert read.route_progress_m == pytest.approx(drive.route_progress_m, abs=0.02)
    assert read.route.points_at([0, 50]) == pytest.approx(drive.route.points_at([0, 50]), abs=0.02)
    for field, column in vars(drive.traffic.at(2.0)).items():
        assert getattr(read.traffic.at(2.0), field) == pytest.approx(column)


def test_a_map_comes_back_as_it_was_written(tmp_path):
    drive = generate_drive(0, "test", 3)
    road, read = drive.road, read_log(write_log(tmp_path, drive, None)).drive.road

    assert read.surface.symmetric_difference(road.surface).area < 1e-3 * road.surface.area
    assert {lane.id: lane.successors for lane in read.lanes} == {
        lane.id: lane.successors for lane in road.lanes
    }
    assert (len(read.edges), len(read.walkways)) == (len(road.edges), len(road.walkways))
    assert {(m.yellow, m.dashed) for m in read.markings} == {(True, False)}


def test_equal_drives_give_equal_bytes(tmp_path):
    def written(root):
        drive = generate_drive(0, "train", 0)
        folder = write_log(root, drive, RenderedFootage(drive, CAMERA_TIMES_S))
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first = written(tmp_path / "a")
    assert "camera.pcam_f0.mp4" in first
    assert first == written(tmp_path / "b")


@pytest.mark.parametrize("camera", [RENDERED_CAMERA, F_THETA], ids=["pinhole", "f-theta"])
@pytest.mark.parametrize("storage", ["mp4", "jpeg_binary", "png_binary"])
@pytest.mark.fault(number=11)
def test_any_front_camera_gives_the_frames_asked_for_in_rgb(tmp_path, camera, storage):
    times_s = drives.times(3, 0.2)[1:]
    log = read_log(write_log(tmp_path, drives.drive(3), Swatches(times_s), camera, storage))

    assert log.camera.times_s == pytest.approx(times_s)
    assert log.camera.rendered == (camera is RENDERED_CAMERA)
    wanted = [0, 3, 4, 14]
    for index, frame in zip(wanted, log.camera.frames(wanted), strict=True):
        assert (frame.shape, frame.dtype) == ((128, 256, 3), np.uint8)
        assert frame.mean(axis=(0, 1)) == pytest.approx(Swatches.colour(index), abs=5)


def test_py123d_reads_what_was_written(tmp_path):
    drive = drives.drive(2, curvature=0.02, others=[Other(30, 2)])
    write_log(tmp_path, drive, RenderedFootage(drive, drive.times_s))
    [scene] = get_filtered_scenes(SceneFilter(), data_root=tmp_path)

    assert scene.get_ego_state_se3_at_iteration(7).rear_axle_se2.array == pytest.approx(
        drive.poses[7]
    )
    # The calibration that is written is that of the camera that drew the frames.
    camera = scene.get_camera_at_iteration(7, dt.CameraID.PCAM_F0)
    [(column, row)], _, _ = camera.project_points_global(np.array([[28.0, 2.0, 0.75]]))
    assert camera.image[round(row), round(column)] == pytest.approx([215, 50, 45], abs=25)


def test_poses_are_the_rear_axles_wherever_the_imu_is_mounted(tmp_path):
    folder = write_log(tmp_path, drives.drive(1, curvature=0.05), None)
    mount = PoseSE3(-1.0, 0.3, -0.5, np.cos(0.1), 0, 0, np.sin(0.1))
    rig = dt.EgoStateSE3Metadata("askew", 2, 4, 1.5, 2.5, mount, mount)
    rewrite(folder / "ego_state_se3.arrow", lambda table: with_header(table, rig))
    [scene] = get_filtered_scenes(SceneFilter(), data_root=tmp_path)

    axle = scene.get_ego_state_se3_at_iteration(8).rear_axle_se2
    assert axle.yaw == pytest.approx(0.4 + 0.2)
    assert read_log(folder).drive.poses[8] == pytest.approx(axle.array)


def test_no_map_and_no_boxes_are_not_an_empty_street(tmp_path):
    bare = read_log(write_log(tmp_path / "a", drives.drive(1, others=None, road=None), None))
    empty = read_log(write_log(tmp_path / "b", drives.drive(1), None))

    assert (bare.drive.road, bare.drive.traffic.at(0.5)) == (None, None)
    assert len(empty.drive.traffic.at(0.5)) == 0
    assert empty.footage("render").rendered
    with pytest.raises(UnusableLog, match=r"^no front camera$"):
        empty.footage("skip")
    with pytest.raises(UnusableLog, match="no map to render"):
        bare.footage("render")


def test_a_city_map_is_read_around_the_drive(tmp_path):
    far = Lane(2, drives.line(900), drives.line(902), drives.line(898))
    road = replace(drives.ROAD, lanes=[*drives.ROAD.lanes, far])
    folder = write_log(tmp_path, drives.drive(1, road=road), None)
    (tmp_path / "maps/made-up").mkdir(parents=True)
    (folder / "map.arrow").rename(tmp_path / "maps/made-up/made-up_town.arrow")
    in_town = dt.LogMetadata("made-up", "made-up_train", "log", "town")
    rewrite(folder / "sync.arrow", lambda table: with_header(table, in_town))

    assert [lane.id for lane in read_log(folder).drive.road.lanes] == [1]


@pytest.mark.parametrize("logged", [0.0, np.nan, np.inf, 36.0], ids=["0", "nan", "inf", "km/h"])
@pytest.mark.fault(number=10)
def test_a_speed_that_the_poses_belie_is_replaced(tmp_path, logged):
    folder = write_log(tmp_path, drives.drive(2, speed=10), None)

    def with_speed(table):
        column = table.column_names.index("ego_state_se3.dynamic_state_se3")
        rows = pa.array([[logged] + [0.0] * 8] * len(table), table.field(column).type)
        return table.set_column(column, table.field(column), rows)

    rewrite(folder / "ego_state_se3.arrow", with_speed)
    assert read_log(folder).drive.speeds == pytest.approx(10)


def test_zeros_are_not_believed_in_a_log_that_mostly_stands(tmp_path):
    drive = drives.drive(20, speed=0)
    drive.poses[:, 0] = 3 * np.maximum(drive.times_s - 19, 0)
    assert read_log(write_log(tmp_path, drive, None)).drive.speeds[-1] == pytest.approx(3)


def test_without_a_route_the_driven_path_stands_in(tmp_path):
    folder = write_log(tmp_path, drives.drive(3, speed=10, curvature=0.02), None)
    (folder / "route_position.arrow").unlink()
    drive = read_log(folder).drive

    assert drive.route.length_m == pytest.approx(30, abs=0.01)
    assert drive.route.points_at(drive.progress_at(2)) == pytest.approx(drive.poses[20, :2])


@pytest.fixture(scope="module")
def real(test_data):
    root = test_data / "real-logs"
    scenes = get_filtered_scenes(SceneFilter(), data_root=root)
    assert len(scenes) == len(drives.real_logs(test_data)) > 0
    return [(s, read_log(root / "logs" / s.split / s.log_name)) for s in scenes]


def test_real_poses_and_boxes_agree_with_py123d(real):
    for scene, log in real:
        drive, step = log.drive, len(log.drive.times_s) // 2
        axle = scene.get_ego_state_se3_at_iteration(step).rear_axle_se2
        assert drive.poses[step, :2] == pytest.approx([axle.x, axle.y], abs=1e-6)
        # On a slope, py123d's yaw is not quite the heading of the x axis.
        assert wrap_angle(drive.poses[step, 2] - axle.yaw) == pytest.approx(0, abs=0.01)
        assert (drive.road is None) == (scene.get_map_api() is None)

        if (theirs := scene.get_box_detections_se3_at_iteration(step)) is not None:
            solids = [box.bounding_box_se3 for box in theirs.box_detections]
            rows = np.reshape([[*b.center_se2.array, b.length, b.width] for b in solids], (-1, 5))
            ours = drive.traffic.at(drive.times_s[step])
            assert len(ours) >= 0.7 * len(rows), drive.name
            for row in np.column_stack([ours.poses, ours.sizes[:, :2]]):
                assert np.abs(rows - row).max(axis=1).min() < 0.01, drive.name


def test_real_frames_agree_with_py123d(real):
    filmed = [(scene, log.camera) for scene, log in real if log.camera]
    if not filmed:
        pytest.skip("no real log has a camera")
    for scene, footage in filmed:
        theirs = scene.get_camera_at_iteration(17, dt.CameraID.PCAM_F0).image
        errors = [np.abs(f - theirs.astype(int)).mean() for f in footage.frames([16, 17, 18])]
        assert errors[1] < 2
        assert np.argmin(errors) == 1


@pytest.mark.fault(number=10)
def test_real_velocity_agrees_with_the_poses(real):
    for _, log in real:
        drive = log.drive
        velocity = np.gradient(drive.poses[:, :2], drive.times_s, axis=0) @ [1, 1j]
        velocity *= np.exp(-1j * drive.poses[:, 2])
        assert np.median(np.abs(velocity.real - drive.speeds)) < 0.2, drive.name
        assert np.median(np.abs(velocity.imag)) < 0.3, drive.name
