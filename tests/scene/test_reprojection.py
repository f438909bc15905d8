import drives
import numpy as np
import pytest
from py123d import datatypes as dt
from py123d.geometry import PoseSE3
from scipy.spatial.transform import Rotation

from roadworks.logs.reader import read_log
from roadworks.logs.writer import RENDERED_CAMERA, write_log
from roadworks.scene.calibration import LEVEL
from roadworks.scene.geometry import to_local
from roadworks.scene.rendering import CAMERA, Renderer
from roadworks.scene.reprojection import Reprojector

POSITION = np.array([1.2, 0.3, 1.6])
TILTED = Rotation.from_euler("yz", [0.1, 0.05]) * Rotation.from_matrix(LEVEL)
MOUNT = PoseSE3(*POSITION, *TILTED.as_quat(scalar_first=True))


def pinhole(focal_px=200, distortion=None):
    intrinsics = dt.PinholeIntrinsics(focal_px, 1.05 * focal_px, 120, 60)
    return dt.PinholeCameraMetadata(
        "front", dt.CameraID.PCAM_F0, intrinsics, distortion, 256, 128, MOUNT, not distortion
    )


def f_theta(intrinsics):
    return dt.FThetaCameraMetadata("wide", dt.CameraID.FTCAM_F0, intrinsics, 256, 128, MOUNT)


CAMERAS = {
    "pinhole": pinhole(),
    "distorted": pinhole(distortion=dt.PinholeDistortion(-0.35, 0.17, 1e-3, -1e-3, -0.05)),
    "f-theta": f_theta(dt.FThetaIntrinsics(130, 60, [0, 125, 2, -8, 0, 0], np.zeros(6))),
}


def calibration_of(camera, folder):
    written = write_log(
        folder, drives.drive(0.2), drives.Swatches(np.zeros(1)), camera, "png_binary"
    )
    return read_log(written).calibration


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("name", CAMERAS)
def test_a_spot_on_the_road_goes_where_py123d_projects_it(name, tmp_path):
    def pixel(spot):
        in_camera = TILTED.inv().apply(np.r_[spot, 0] - POSITION)
        return CAMERAS[name].project_to_image(in_camera[None])[0][0]

    reprojector = Reprojector(calibration_of(CAMERAS[name], tmp_path))
    own_places = np.stack(np.meshgrid(np.arange(256.0), np.arange(128.0)), axis=-1)
    assert reprojector.warp(own_places, np.zeros(3)) == pytest.approx(own_places)

    offset = np.array([1.5, 0.8, 0.1])
    sources = reprojector.warp(own_places, offset)
    for spot in np.array([[9.0, 0.0], [10.0, 4.0], [12.0, -2.5]]):
        column, row = pixel(to_local(spot, offset)).round().astype(int)
        assert sources[row, column] == pytest.approx(pixel(spot), abs=1)


@pytest.mark.parametrize("offset", [(0, 1, 0), (0, -1, 0), (0, 0, 0.1), (2, 0.5, -0.1)])
def test_a_warped_frame_is_close_to_the_one_rendered_there(offset, tmp_path):
    renderer, offset = Renderer(drives.ROAD), np.array(offset, float)
    frame, true = renderer.render(np.zeros(3), None), renderer.render(offset, None)
    for calibration in (CAMERA.calibration, calibration_of(RENDERED_CAMERA, tmp_path)):
        warped = Reprojector(calibration).warp(frame, offset)
        assert difference(warped, true) < 0.35 * difference(frame, true)


@pytest.mark.parametrize(
    "camera",
    [f_theta(None), f_theta(dt.FThetaIntrinsics(1, 1, np.zeros(6), np.zeros(6))), pinhole(0)],
    ids=["none", "no polynomial", "no focal length"],
)
def test_a_log_without_a_lens_is_read_but_has_no_calibration(camera, tmp_path):
    assert calibration_of(camera, tmp_path) is None


def test_a_real_frame_warped_to_a_later_pose_resembles_the_later_frame(test_data):
    logs = drives.real_logs(test_data, having="camera.pcam_f0.mp4")
    if not logs:
        pytest.skip("no real log has a camera")
    for log in map(read_log, logs):
        first, later = log.camera.frames([20, 21])
        poses = log.drive.poses_at(log.camera.times_s[[21, 20]])
        warped = Reprojector(log.calibration).warp(first, to_local(*poses))
        assert difference(warped, later) < 0.85 * difference(first, later), log.drive.name
