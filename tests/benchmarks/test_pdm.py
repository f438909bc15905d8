import drives
import numpy as np
import pyarrow.parquet as pq
import pytest
from drives import Other, Steady, Swatches

from roadworks.driver.controls import ConstantVelocity, Expert
from roadworks.errors import UsageError
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.logs.reader import read_log
from roadworks.scene.road import Lane, RoadMap
from roadworks.settings import imported

BOTH = pytest.mark.parametrize("name", ["sim-pdms", "sim-epdms"])


def prepared(name, *logs, missing_camera="render", **settings):
    config = drives.config("benchmarks=[sim-pdms,sim-epdms]").benchmarks[name]
    benchmark = imported(config.target)(config.model_copy(update=settings), missing_camera)
    for log in logs:
        benchmark.add(log if isinstance(log, Log) else Log(log, None))
    return benchmark


def recomputed(name, table):
    if name == "sim-pdms":
        return table.eval("100 * nc * dac * (5 * ep + 5 * ttc + 2 * comfort) / 12")
    earned = table.eval("5 * ep + 5 * ttc + 2 * lk + 2 * hc") + 2 * table["ec"].fillna(0)
    return table.eval("100 * nc * dac * ddc") * earned / (14 + 2 * table["ec"].notna())


@pytest.mark.parametrize(
    ("name", "known"), [("sim-pdms", [98.40, 59.77]), ("sim-epdms", [98.80, 53.16])]
)
def test_the_controls_get_their_known_scores_which_follow_from_the_columns(name, known, tmp_path):
    braking = drives.drive(8, 12, -1.5, others=[Other(55)], name="a_val/braking")
    benchmark = prepared(name, braking, drives.drive(9, 4, 1, name="a_val/speeding-up"))
    tables = [benchmark.table(driver, tmp_path) for driver in (Expert(), ConstantVelocity())]

    for table in tables:
        assert list(table["score"]) == pytest.approx(list(recomputed(name, table)))
    assert [table["score"].mean() for table in tables] == pytest.approx(known, abs=0.01)


@pytest.mark.fault(number=5)
def test_a_forgiven_fault_is_named_and_the_columns_still_give_the_total(tmp_path):
    crash = drives.drive(7, others=[Other(45)])
    v1, v2 = (prepared(name, crash).table(Expert(), tmp_path) for name in ("sim-pdms", "sim-epdms"))

    assert (v1["nc"][0], v1["score"][0]) == (0, 0)
    assert (v2["nc"][0], v2["forgiven"][0]) == (1, ["nc", "ttc"])
    assert v2["score"][0] == pytest.approx(recomputed("sim-epdms", v2)[0]) != 0


def test_what_is_undefined_is_null(tmp_path):
    once_a_second = Log(drives.drive(7), Swatches(drives.times(7, 1.0)))
    table = prepared("sim-epdms", once_a_second).table(Steady(9), tmp_path)
    table.to_parquet(tmp_path / "scenes.parquet")

    [row] = pq.read_table(tmp_path / "scenes.parquet").to_pylist()
    assert {column for column, value in row.items() if value is None} == {"tlc", "ec", "failure"}
    assert row["score"] == pytest.approx(recomputed("sim-epdms", table)[0])
    assert not row["rendered"]


def test_extended_comfort_compares_with_the_plan_of_half_a_second_before(tmp_path):
    class Fickle:
        frame_ages_s, cameras = (), ("front",)

        def plan(self, situations):
            return [Steady(10 if now.time_s % 1 == 0 else 3).plan([now])[0] for now in situations]

    benchmark, steady = prepared("sim-epdms", drives.drive(9)), Steady(10, frame_ages_s=(1, 0))
    assert list(benchmark.table(steady, tmp_path)["ec"]) == [1, 1]
    assert list(benchmark.table(Fickle(), tmp_path)["ec"]) == [0, 0]
    shown_s = [[frame.time_s for frame in now.frames] for now in steady.calls[0]]
    assert shown_s == pytest.approx(np.array([[0.5, 1.5], [1, 2], [2.5, 3.5], [3, 4]]))


def test_a_plan_is_asked_for_once_where_it_serves_two_scenes(tmp_path):
    driver = Steady(10)
    prepared("sim-epdms", drives.drive(7.5), rate_hz=2).table(driver, tmp_path)
    assert [now.time_s for now in driver.calls[0]] == pytest.approx([1, 1.5, 2, 2.5])


@BOTH
def test_a_left_turn_stays_left_whatever_the_time_step(name, tmp_path):
    centre = drives.arc(np.arange(-20.0, 120), 0.02)
    left, right = (centre[:, :2] + side * (centre[:, :2] - [0, 50]) / 50 for side in (-3, 3))
    road = RoadMap([Lane(1, centre[:, :2], left, right)])
    benchmark = prepared(name, drives.drive(7, curvature=0.02, road=road))

    fine, coarse, wrong = (
        benchmark.table(Steady(10, *way), tmp_path).iloc[0]
        for way in [(0.02, 0.1), (0.02, 0.5), (-0.02, 0.1)]
    )
    assert fine["score"] == pytest.approx(coarse["score"])
    assert (fine["dac"], wrong["dac"]) == (1, 0)


def test_in_reactive_traffic_a_car_ahead_drives_on_by_itself(tmp_path):
    stands = drives.drive(7, speed=5, acceleration=-0.7, others=[Other(32)])
    replayed, reactive = (
        prepared("sim-epdms", stands, reactive=flag).table(Steady(5.5), tmp_path)["nc"][0]
        for flag in (False, True)
    )
    assert (replayed, reactive) == (0, 1)


@BOTH
def test_what_cannot_be_scored_is_left_out_beforehand_with_its_reason(name):
    astray = drives.drive(7, start=(0, 40, 0))
    benchmark = prepared(name, drives.drive(7, others=None), astray)

    assert not benchmark.scenes
    assert benchmark.left_out["has unlabelled traffic within the next 5 s"] == 1
    assert benchmark.left_out["is on no lane that leads its way"] == 1
    with pytest.raises(UnusableLog, match="no front camera"):
        prepared(name, drives.drive(7), missing_camera="skip")


def test_a_plan_under_four_seconds_is_refused(tmp_path):
    with pytest.raises(UsageError, match="A plan of 3 s is short"):
        prepared("sim-pdms", drives.drive(7)).table(Steady(10, horizon_s=3), tmp_path)


def test_on_a_real_map_the_expert_scores_high(test_data, tmp_path):
    log = read_log(drives.real_logs(test_data, having="map.arrow")[0])
    table = prepared("sim-epdms", log).table(Expert(), tmp_path)
    assert table["score"].mean() > 70
