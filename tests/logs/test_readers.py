"""What every reader promises, whatever its format."""

import caches
import cv2
import drives
import numpy as np
import pytest
from drives import Swatches

from roadworks.cache.database import read_sample
from roadworks.errors import UsageError
from roadworks.logs.log import read_with
from roadworks.logs.writer import write_log


def write_csv_log(root, drive, footage):
    (folder := root / "logs" / drive.name).mkdir(parents=True)
    np.savetxt(folder / "poses.csv", np.c_[drive.times_s + 500, drive.poses], delimiter=",")
    for index, frame in enumerate(footage.frames(range(len(footage.times_s)))):
        cv2.imwrite(str(folder / f"{index}.png"), frame[..., ::-1])
    return folder


FORMATS = {
    "roadworks.logs.reader:read_log": (write_log, "sync.arrow"),
    "plugins.reader:read_csv_log": (write_csv_log, "poses.csv"),
}
DRIVE = drives.drive(3, speed=8, curvature=0.02)


@pytest.fixture(params=FORMATS)
def reader(request):
    return request.param


@pytest.fixture
def folder(reader, tmp_path):
    return FORMATS[reader][0](tmp_path, DRIVE, Swatches(DRIVE.times_s))


def test_it_reads_the_drive_and_its_frames(reader, folder):
    log = read_with(reader, folder)

    assert log.drive.name == DRIVE.name
    for field in ("times_s", "poses", "speeds", "route_progress_m"):
        assert getattr(log.drive, field) == pytest.approx(getattr(DRIVE, field), abs=0.01)
    assert log.camera.times_s == pytest.approx(DRIVE.times_s)
    assert next(log.camera.frames([7]))[0, 0] == pytest.approx(Swatches.colour(7), abs=5)


def test_its_logs_become_samples(reader, folder, tmp_path):
    assert len(caches.build(folder, tmp_path / "out", reader=reader).braking) == 3
    sample = read_sample(tmp_path / "out", 0)
    assert sample["waypoints"][1] == pytest.approx(drives.arc(np.array(8.0), 0.02), abs=1e-3)


def test_it_rejects_a_damaged_log(reader, folder, tmp_path):
    (folder / FORMATS[reader][1]).write_text("nonsense")
    assert caches.build(folder, tmp_path / "out", reader=reader).unusable == "damaged file"


def test_a_mistyped_reader_is_the_users_error(tmp_path):
    with pytest.raises(UsageError, match=r"Cannot import plugins\.reader:read_cvs_log"):
        read_with("plugins.reader:read_cvs_log", tmp_path)
