"""A damaged log is rejected with a reason. It never stops a build."""

import errno
import shutil
from dataclasses import replace

import caches
import drives
import numpy as np
import pyarrow as pa
import pytest
from py123d.api.utils import arrow_helper

from roadworks.errors import RoadworksError
from roadworks.logs import reader
from roadworks.logs.writer import write_log
from roadworks.scene.rendering import RenderedFootage

TABLES = [
    "box_detections_se3.arrow",
    "camera.pcam_f0.arrow",
    "ego_state_se3.arrow",
    "map.arrow",
    "route_position.arrow",
    "sync.arrow",
]
FILES = [*TABLES, "camera.pcam_f0.mp4", "tags.json"]
DAMAGE = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "replaced by text": lambda data: b"version https://git-lfs.example/spec/v1\n",
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    drive = replace(drives.drive(3, others=[drives.Other(40)]), tags=("straight",))
    footage = RenderedFootage(drive, drive.times_s[::5])
    return {
        storage: write_log(tmp_path_factory.mktemp(storage), drive, footage, camera_storage=storage)
        for storage in ("mp4", "jpeg_binary")
    }


def copy(original, root):
    """py123d remembers files by their path, so each kind of damage needs its own copy."""
    return shutil.copytree(original, root / "logs/made-up_train/log")


@pytest.fixture
def log(originals, tmp_path):
    return copy(originals["mp4"], tmp_path)


def set_cell(path, column, row, value):
    table = arrow_helper.read_arrow_table(path)
    field = table.schema.field(f"{path.stem}.{column}")
    cells = table[field.name].to_pylist()
    cells[row] = value
    index = table.column_names.index(field.name)
    arrow_helper.write_arrow_table(
        table.set_column(index, field, pa.array(cells, field.type)), path
    )


def test_the_original_is_usable(log, tmp_path):
    assert sorted(path.name for path in log.iterdir()) == sorted(FILES)
    assert caches.build(log, tmp_path / "out").unusable is None


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_ruined_file_is_rejected(log, tmp_path, name, damage):
    (log / name).write_bytes(DAMAGE[damage]((log / name).read_bytes()))
    summary = caches.build(log, tmp_path / "out")

    assert summary.unusable == ("damaged video" if name.endswith("mp4") else "damaged file")
    assert name in summary.detail or name not in TABLES
    assert not (tmp_path / "out/data.mdb").exists()


@pytest.mark.parametrize("name", TABLES)
def test_a_table_without_its_header_is_rejected(log, tmp_path, name):
    table = arrow_helper.read_arrow_table(log / name)
    arrow_helper.write_arrow_table(table.replace_schema_metadata({}), log / name)
    assert caches.build(log, tmp_path / "out").unusable


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FILES)
def test_scribbling_never_stops_a_build(originals, tmp_path, name):
    """Not all of it can be noticed: other bytes may be just another number."""
    rng, data = np.random.default_rng(0), (originals["mp4"] / name).read_bytes()
    reasons = set()
    for start in range(0, len(data), max(len(data) // 16, 1)):
        log, noise = copy(originals["mp4"], tmp_path / str(start)), rng.bytes(64)
        (log / name).write_bytes((data[:start] + noise + data[start + 64 :])[: len(data)])
        reasons.add(caches.build(log, tmp_path / str(start)).unusable)
    assert reasons - {None}


@pytest.mark.parametrize(
    ("name", "reason"),
    [("ego_state_se3.arrow", "no ego states"), ("camera.pcam_f0.mp4", "damaged video")],
)
def test_a_missing_file_is_rejected(log, tmp_path, name, reason):
    (log / name).unlink()
    assert caches.build(log, tmp_path / "out").unusable == reason


@pytest.mark.parametrize(
    ("name", "column", "row", "value", "reason"),
    [
        ("ego_state_se3", "imu_se3", 3, [np.nan] * 7, "impossible ego poses"),
        ("ego_state_se3", "imu_se3", 3, [1e300, 0, 0, 1, 0, 0, 0], "impossible ego poses"),
        ("ego_state_se3", "imu_se3", 3, [0.0] * 7, "damaged file"),
        ("ego_state_se3", "timestamp_us", 3, 2**60, "impossible timestamps"),
        ("camera.pcam_f0", "timestamp_us", 6, 2**60, "impossible timestamps"),
        ("camera.pcam_f0", "data", 0, -1, "damaged video"),
        ("camera.pcam_f0", "data", 3, 0, "damaged video"),
    ],
)
def test_an_impossible_value_is_rejected(log, tmp_path, name, column, row, value, reason):
    set_cell(log / f"{name}.arrow", column, row, value)
    assert caches.build(log, tmp_path / "out").unusable == reason


@pytest.mark.parametrize("jpeg", [b"", b"no picture"])
def test_a_damaged_image_is_rejected(originals, tmp_path, jpeg):
    log = copy(originals["jpeg_binary"], tmp_path)
    set_cell(log / "camera.pcam_f0.arrow", "data", 2, jpeg)
    assert caches.build(log, tmp_path / "out").unusable == "damaged image"


def test_a_video_shorter_than_its_table_is_rejected(log, tmp_path):
    short = write_log(tmp_path / "short", drives.drive(1), drives.Swatches(drives.times(1, 0.5)))
    shutil.copy(short / "camera.pcam_f0.mp4", log)
    summary = caches.build(log, tmp_path / "out")
    assert (summary.unusable, summary.detail) == ("damaged video", "it ends after 3 frames")


def test_a_hole_in_a_video_is_not_painted_over(log, tmp_path):
    data = bytearray((log / "camera.pcam_f0.mp4").read_bytes())
    start = data.index(b"mdat") + 400
    data[start : start + 200] = bytes(200)
    (log / "camera.pcam_f0.mp4").write_bytes(data)
    assert caches.build(log, tmp_path / "out").unusable == "damaged video"


def test_a_video_in_an_unknown_codec_is_rejected(log, tmp_path):
    video = log / "camera.pcam_f0.mp4"
    video.write_bytes(video.read_bytes().replace(b"mp4v", b"abcd").replace(b"esds", b"free"))
    assert caches.build(log, tmp_path / "out").unusable == "damaged video"


def test_a_failing_disk_is_no_verdict_on_the_log(log, tmp_path, monkeypatch):
    def fail(path):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(reader, "open_arrow_table", fail)
    with pytest.raises(RoadworksError, match=r"Cannot read .*Input/output error"):
        caches.build(log, tmp_path / "out")
