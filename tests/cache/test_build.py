import caches
import drives
import lmdb
import numpy as np
import pytest
from drives import Other, Swatches

from roadworks.cache import database
from roadworks.cache.database import read_sample, write_database
from roadworks.errors import RoadworksError
from roadworks.logs.writer import write_log
from roadworks.scene.classes import BoxClass, PixelClass


def store(tmp_path, drive, footage=None, **changes):
    log = write_log(tmp_path, drive, footage)
    return tmp_path / "out", caches.build(log, tmp_path / "out", **changes)


def records(folder):
    path = str(folder / "data.mdb")
    with lmdb.open(path, subdir=False, readonly=True, lock=False) as opened, opened.begin() as read:
        return {key.decode(): value for key, value in read.cursor()}


def test_each_frame_is_stored_once_and_stacked_past_above_present(tmp_path):
    out, summary = store(tmp_path, drives.drive(5), Swatches(drives.times(5)))

    assert len(summary.braking) == 7
    assert summary.rejected_samples == {
        "too near the start of its log": 2,
        "too near the end of its log": 2,
    }
    frames = {key for key in records(out) if key.startswith("frame/")}
    assert frames == {f"frame/{index}" for index in range(0, 41, 5)}
    image = read_sample(out, 1)["image"]
    assert (image.shape, image.dtype) == ((3, 128, 128), np.uint8)
    assert image[:, :64].mean(axis=(1, 2)) == pytest.approx(Swatches.colour(5), abs=5)
    assert image[:, 64:].mean(axis=(1, 2)) == pytest.approx(Swatches.colour(15), abs=5)


def test_labels_are_in_the_ego_frame_wherever_the_drive_is(tmp_path):
    drive = drives.drive(6, speed=10, acceleration=1, curvature=0.02, start=(50, -20, 3.0))
    sample = read_sample(store(tmp_path, drive)[0], 0)

    ahead_s = np.arange(1, 9) * 0.5
    assert sample["speed"] == pytest.approx(11)
    assert sample["waypoints"] == pytest.approx(
        drives.arc(11 * ahead_s + ahead_s**2 / 2, 0.02), abs=1e-3
    )
    assert sample["actions"] == pytest.approx(np.tile([1, 0.02], (8, 1)), rel=0.02)
    assert sample["path"] == pytest.approx(drives.arc(np.arange(1, 5) * 8.0, 0.02), abs=0.03)
    points = drives.arc(np.array([40.0, 60, 80]), 0.02)[:, :2]
    assert sample["target_points"] == pytest.approx(points, abs=0.03)


def test_a_short_future_is_masked(tmp_path):
    log = write_log(tmp_path, drives.drive(3, speed=10), None)
    (log / "route_position.arrow").unlink()  # so the route ends with the log
    summary = caches.build(log, tmp_path / "out")
    sample = read_sample(tmp_path / "out", 0)

    assert summary.route_left_m == [20, 15, 10]
    for name, known in {"waypoints": 4, "actions": 4, "path": 2, "target_points": 0}.items():
        assert np.isfinite(sample[name][:known]).all(), name
        assert np.isnan(sample[name][known:]).all(), name


def test_a_standing_ego_has_finite_labels(tmp_path):
    out, summary = store(tmp_path, drives.drive(6, speed=0))
    sample = read_sample(out, 0)

    assert all(summary.braking)
    assert sample["waypoints"] == pytest.approx(np.zeros((8, 3)))
    assert sample["actions"] == pytest.approx(np.zeros((8, 2)))


def test_only_boxes_on_the_grid_are_kept_and_painted(tmp_path):
    walker = Other(20.5, -4.5, kind=BoxClass.PEDESTRIAN, size=(0.6, 0.6, 1.8))
    others = [Other(28, 4, speed=2), walker, Other(0), Other(100), Other(30, 20)]
    sample = read_sample(store(tmp_path, drives.drive(3, others=others))[0], 0)

    expected = [[20, 4, 0, 4, 2, 2, 0], [10.5, -4.5, 0, 0.6, 0.6, 0, 1]]
    assert sample["boxes"] == pytest.approx(np.array(expected))
    rows, columns = 16 + np.array([4, -5, -4, 12]), [20, 10, 20, 20]
    assert sample["semantics"][rows, columns].tolist() == [
        PixelClass.VEHICLE,
        PixelClass.PEDESTRIAN,
        PixelClass.ROAD,
        PixelClass.BACKGROUND,
    ]
    assert sample["has_map"]
    assert sample["has_boxes"]


def test_missing_labels_are_flagged(tmp_path):
    drive = drives.drive(3, others=None, road=None)
    sample = read_sample(store(tmp_path, drive, Swatches(drive.times_s))[0], 0)

    assert not sample["has_map"]
    assert not sample["has_boxes"]
    assert sample["boxes"].shape == (0, 7)


@pytest.mark.parametrize(
    ("duration_s", "missing_camera", "reason"),
    [(1.5, "render", "no usable sample"), (5, "skip", "no front camera")],
)
def test_a_log_without_samples_says_why(tmp_path, duration_s, missing_camera, reason):
    out, summary = store(tmp_path, drives.drive(duration_s), missing_camera=missing_camera)
    assert summary.unusable == reason
    assert [path.name for path in out.iterdir()] == ["summary.json"]


def test_equal_logs_give_equal_bytes(tmp_path):
    drive = drives.drive(3, others=[Other(30)])
    first, second = (store(tmp_path / name, drive)[0] for name in "ab")
    for name in ("data.mdb", "summary.json"):
        assert (first / name).read_bytes() == (second / name).read_bytes()


@pytest.mark.parametrize("key", ["sample/0", "frame/0", "semantics/0"])
@pytest.mark.parametrize("value", [None, b"nonsense"], ids=["missing", "garbled"])
def test_a_damaged_record_names_its_store(tmp_path, key, value):
    changed = records(store(tmp_path, drives.drive(2))[0]) | {key: value}
    write_database(tmp_path, {key: value for key, value in changed.items() if value})
    with pytest.raises(RoadworksError, match="is damaged") as caught:
        read_sample(tmp_path, 0)
    assert str(tmp_path) in str(caught.value)


def test_more_stores_can_be_read_than_stay_open(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_MAX_OPEN", 2)
    monkeypatch.setattr(database, "_handles", database.OrderedDict())
    stores = [store(tmp_path / str(speed), drives.drive(2, speed))[0] for speed in (4, 5, 6)]

    assert [read_sample(folder, 0)["speed"] for folder in stores * 2] == [4, 5, 6] * 2
    assert len(database._handles) == 2


def test_most_of_the_real_logs_give_samples(test_data, tmp_path):
    first_of_split = {log.parent: log for log in reversed(drives.real_logs(test_data))}
    for split, log in first_of_split.items():
        summary = caches.build(log, tmp_path / split.name, rate_hz=1)
        assert summary.unusable is None, log
        assert set(summary.rejected_samples) <= {
            "too near the start of its log",
            "too near the end of its log",
        }
        sample = read_sample(tmp_path / split.name, 0)
        assert sample["has_map"] == (log / "map.arrow").exists()
        assert sample["waypoints"][0, 0] == pytest.approx(sample["speed"] * 0.5, abs=0.6)
