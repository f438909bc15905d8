import json

import numpy as np
import pytest
from shimmed import ODYSSEY_START, Arc, odyssey

from roadworks.scene.config import ObservationConfig
from roadworks.scene.observation import target_points

FIRST, SECOND, THIRD = (f"odyssey_scene00{number}" for number in (1, 2, 3))


def test_it_replans_at_2_hz_and_keeps_to_the_plan_in_between(drive, tmp_path):
    driven = drive(odyssey(tmp_path), driver := Arc(), scenes=slice(1))
    assert [now.time_s for now in driver.seen] == pytest.approx([0, 0.5, 1, 1.5])
    assert driver.seen[0].pose == pytest.approx(ODYSSEY_START)
    assert driver.seen[2].pose[2] < 0
    # An ego that follows an arc has the same arc ahead at each step, also where its yaw wraps.
    assert driven.plans == pytest.approx(np.array([driver.at(np.arange(1, 41) * 0.1)] * 20))


@pytest.mark.fault(number=13)
def test_target_points_follow_the_route_round_a_bend_until_it_ends(drive, tmp_path):
    drive(odyssey(tmp_path), driver := Arc(curvature=0.02), scenes=slice(1))
    shown = ObservationConfig(width_px=1, height_px=1, past_s=[], target_distances_m=[40, 60, 80])
    for now in driver.seen[::2]:
        points = target_points(now.route, now.route_progress_m, now.pose, shown)
        assert points[:2] == pytest.approx(driver.at([8, 12])[:, :2], abs=0.01)
        assert np.isnan(points[2]).all()


def test_the_end_of_the_route_ends_the_drive_and_is_no_crash(drive, tmp_path):
    driven = drive(odyssey(tmp_path, route_m=3), scenes=slice(1))
    assert 0 < driven.table["steps"].item() < 20


def test_the_summary_pools_stop_lines_and_takes_the_median_efficiency(drive, tmp_path):
    driven = drive(odyssey(tmp_path, "odyssey-reactive"), gpu_indices=[0, 3])
    table = driven.table
    assert table["route_ds"].tolist() == pytest.approx([60, 100, 100])
    terms = table[["rc", "p_sd", "p_col", "p_off", "p_tl", "p_plc"]]
    assert (100 * terms.prod(axis=1)).tolist() == pytest.approx([60, 100, 100])
    assert table["failure"].dropna().to_dict() == {0: "collision_at_fault"}
    assert table["plca"].isna().tolist() == [False, False, True]
    expected = {"sdc": 100, "plca": 40, "plcs": 20, "efficiency": 60, "comfort": 200 / 3}
    details = driven.adapter.details(table)
    assert {key: details[key] for key in expected} == pytest.approx(expected)
    assert np.isnan(driven.adapter.details(table[2:])["plca"])
    assert not (tmp_path / "maps/.maplocks").exists()


def test_damaged_files_and_failed_jobs_are_crashes_and_no_zeros(drive, tmp_path):
    driven = drive(odyssey(tmp_path))
    scores = driven.file("routeds_NR.csv")
    whole = scores.read_text()
    scores.write_text(whole[:-30])
    failed = {"status": "model_fail", "failure": {"reason": "planner died"}}
    driven.file(f"{SECOND}_nr.json").write_text(json.dumps(failed))
    assert driven.table["scene"].tolist() == [THIRD]
    assert "cut short" in driven.crashes[FIRST]
    assert driven.crashes[SECOND] == "Odyssey reports model_fail: planner died"

    scores.write_text(whole.partition("\n")[0] + "\n")
    assert "0 rows" in driven.crashes[FIRST]
    scores.write_text(whole.rstrip() + "no map\n")
    assert driven.crashes[FIRST] == "Odyssey could not score it: no map"
