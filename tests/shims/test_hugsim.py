import pickle
import subprocess
import sys

import numpy as np
import pytest
from shimmed import Arc, adapter_for, hugsim

from roadworks.benchmarks.official.adapter import Shard
from roadworks.benchmarks.official.scene_list import list_scenes
from roadworks.errors import UsageError

EASY, HARD = "nuscenes-scene-0013_easy_00", "waymo-040_hard_01"


def test_between_plans_the_last_one_goes_on_at_its_speed_also_past_its_end(drive, tmp_path):
    driver = Arc(curvature=0.0, horizon_s=4.0)
    driven = drive(hugsim(tmp_path), driver, scenes=slice(1))
    assert [now.time_s for now in driver.seen] == [0, 0.5, 1, 1.5]
    assert driven.plans == pytest.approx(np.array([np.outer(np.arange(1, 9), [0, 2.5])] * 8))


def test_a_shard_drives_its_own_scenes_and_reads_the_plans_sub_scores(drive, tmp_path):
    driven = drive(hugsim(tmp_path), scenes=slice(1, 2))
    assert len(list(driven.folder.rglob("eval.json"))) == 1
    (row,) = driven.table.to_dict("records")
    assert (row["scene"], row["log"], row["tags"]) == (HARD, "040", ["waymo", "hard"])
    assert row["hd_score"] == 100 * row["pdms"] * row["rc"] == 50
    assert (row["nc"], row["realized_nc"], row["failure"]) == (0.5, 0.25, "collision_with_vehicle")
    details = driven.adapter.details(driven.table)
    assert (details["nc"], details["hdscore_realized"], details["hd_score_waymo"]) == (50, 25, 50)


def test_a_forbidden_pickle_is_not_run_and_its_episode_is_a_crash(drive, tmp_path, python):
    settings = hugsim(tmp_path)
    with next(tmp_path.rglob("040.yaml")).open("a") as scenario:
        scenario.write("intruder: true\n")
    driven = drive(settings, python=python)
    assert list(driven.folder.rglob("intruded")) == []
    assert "posix.mkdir: not allowed" in driven.crashes[HARD]
    assert driven.table["scene"].tolist() == [EASY]


def test_numpy_1_reads_what_numpy_2_pickled(old_python, new_folder, tmp_path):
    folder = new_folder()
    adapter = adapter_for(hugsim(tmp_path), old_python)
    adapter.prepare(Shard(tuple(adapter.scenes()), folder, ()))
    (folder / "message").write_bytes(pickle.dumps([np.arange(3), np.float64(0.5)], protocol=5))
    script = "from roadworks_shims.hugsim import Path, _receive; print(_receive(Path('message')))"
    said = subprocess.check_output([old_python, "-c", script], cwd=folder, text=True)
    assert said == "[array([0, 1, 2]), 0.5]\n"


def test_only_a_drive_that_ended_at_once_scores_zero_without_scores(drive, tmp_path):
    driven = drive(hugsim(tmp_path), scenes=slice(1))
    scores, verdict = driven.file("eval.json"), driven.file("realized_score.json")
    scores.write_text(scores.read_text()[:40])
    assert "cut short" in driven.crashes[EASY]
    scores.unlink()
    assert "no HD-Score" in driven.crashes[EASY]
    verdict.unlink()
    assert "did not finish" in driven.crashes[EASY]
    verdict.write_text('{"too_short": true}')
    (row,) = driven.table.to_dict("records")
    assert (row["hd_score"], row["failure"], row["nc"]) == (0, "too_short", None)


def test_a_camera_without_a_name_in_the_simulator_is_refused(tmp_path):
    adapter = adapter_for(hugsim(tmp_path), sys.executable, cameras={"front": "CAM_FRONT"})
    with pytest.raises(UsageError, match=r"needs the front_left camera.*names only: front\."):
        list_scenes(adapter, ("front", "front_left"))


def test_a_camera_that_is_black_in_some_scenes_is_refused(tmp_path):
    with pytest.raises(UsageError, match="1 of 2 scenes lack the camera CAM_BACK"):
        list_scenes(
            adapter_for(
                hugsim(tmp_path),
                sys.executable,
            ),
            ("front", "rear"),
        )
