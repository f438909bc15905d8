import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scoring.pdm.golden import Golden, scene_files
from shimmed import PEERS, Arc, adapter_for, navsim_v1, navsim_v2

from roadworks.errors import RoadworksError, UsageError
from roadworks.scoring.pdm.formula import total_score

COLUMNS = {
    "nc": "no_at_fault_collisions",
    "dac": "drivable_area_compliance",
    "ddc": "driving_direction_compliance",
    "tlc": "traffic_light_compliance",
    "ep": "ego_progress",
    "ttc": "time_to_collision_within_bound",
    "lk": "lane_keeping",
    "hc": "history_comfort",
    "ec": "two_frame_extended_comfort",
    "comfort": "comfort",
}
SHOW_SUBMISSION = """
import json, pickle, sys
print(json.dumps(pickle.load(open(sys.argv[1], "rb")), default=lambda plan: plan.poses.tolist()))
"""


def test_v1_reads_tokens_as_text_and_leaves_the_average_out(drive, tmp_path):
    table = drive(navsim_v1(tmp_path)).table
    rows = table[["scene", "log", "pdms"]].to_numpy().tolist()
    assert rows == [["12e4", "log-0", 50], ["0017", "log-0", 100], ["c0de", "log-1", 75]]
    assert not table["rendered"].any()


def test_leaving_the_road_is_a_driving_failure_and_no_crash(drive, tmp_path):
    driven = drive(navsim_v1(tmp_path), Arc(curvature=-0.05), scenes=slice(1))
    assert driven.table[["pdms", "failure"]].to_numpy().tolist() == [[0, "offroad"]]
    assert driven.adapter.details(driven.table)["drivable_area_compliance"] == 0


def test_v2_scores_a_group_by_the_weighted_product_of_its_stages(drive, tmp_path):
    driven = drive(navsim_v2(tmp_path))
    adapter, table = driven.adapter, driven.table
    headline = adapter.headline_rows(table)
    assert headline[["scene", "log"]].to_numpy().tolist() == [["a0", "log-a"], ["b0", "log-b"]]
    assert headline["epdms"].tolist() == pytest.approx([(50 + 25) / 2, (20 + 0) / 2])
    details = adapter.details(table)
    assert (details["epdms_stage_one"], details["epdms_stage_two"]) == pytest.approx((57.5, 56.25))
    assert details["lane_keeping_stage_two"] == pytest.approx(100)
    assert table["rendered"].tolist() == [False, True, True] * 4


@pytest.mark.fault(number=5)
def test_v2_refuses_a_total_that_its_rows_do_not_give(drive, tmp_path):
    driven = drive(navsim_v2(tmp_path), scenes=slice(6))
    scores = driven.file("2026*.csv")
    scores.write_text(scores.read_text().replace("combined,True,0.375", "combined,True,0.385"))
    with pytest.raises(RoadworksError, match=r"EPDMS is 0.38500, but its rows give 0.37500"):
        list(driven.adapter.read(driven.shard))


@pytest.mark.fault(number=5)
@pytest.mark.parametrize(("install", "version"), [(navsim_v1, "v1"), (navsim_v2, "v2")])
def test_each_scenes_total_follows_from_the_exported_columns(
    drive, tmp_path, test_data, install, version
):
    """The peer's table is filled with the official scorer's outputs, forgiven faults included."""
    driven = drive(install(tmp_path))
    file, metric = driven.file("2026*.csv"), driven.adapter.metric
    rows, files = (
        pd.read_csv(file, dtype={"token": str}),
        scene_files(test_data / "navsim-golden/constructed"),
    )
    stored = pd.DataFrame(one for path in files for one in Golden(path).column(version))
    parts = [part for part in COLUMNS if part in stored]
    kinds = stored.drop_duplicates([part for part in parts if part != "ep"])
    assert kinds[metric].nunique() > 3
    for official in kinds.to_dict("records"):
        rows["score"] = official[metric]
        if version == "v2":  # the closing row is the product of both stages
            rows.loc[rows.index[-1], "score"] **= 2
        for part in parts:
            rows[[name for name in rows if name.startswith(COLUMNS[part])]] = official[part]
        rows.to_csv(file, index=False)
        table = driven.table
        exported = {part: table[COLUMNS[part]].to_numpy(float) for part in parts}
        assert table[metric].tolist() == pytest.approx(100 * total_score(exported, version))


@pytest.mark.parametrize("install", [navsim_v1, navsim_v2])
def test_a_table_that_is_cut_short_or_invalid_gives_no_score(drive, tmp_path, install):
    driven = drive(install(tmp_path))
    scores = driven.file("2026*.csv")
    lines = scores.read_text().splitlines(keepends=True)
    for part in ("".join(lines)[:-5], "".join(lines[:-1]), "".join(lines[:1] + lines[2:])):
        scores.write_text(part)
        with pytest.raises(RoadworksError, match="cut short"):
            list(driven.adapter.read(driven.shard))
    scores.write_text("".join(lines).replace("True", "False", 1))
    first = driven.shard.scenes[0].name
    assert "could not score" in driven.crashes[first]
    assert first not in list(driven.table.get("scene", []))


def test_a_scene_that_the_devkit_skips_is_named(drive, tmp_path):
    (tmp_path / "lost/0017").mkdir(parents=True)
    assert drive(navsim_v1(tmp_path)).crashes == {"0017": "NAVSIM made no plan for it."}


def test_a_metric_cache_that_lacks_scenes_is_refused(tmp_path):
    adapter = adapter_for(navsim_v1(tmp_path), sys.executable)
    shutil.rmtree(tmp_path / "cache/log-1")
    with pytest.raises(UsageError, match=r"lacks 1 of 3 scenes, such as c0de.*run_metric_caching"):
        adapter.scenes()


def test_the_submission_joins_the_shards_and_loads_in_the_devkit(drive, tmp_path, python):
    settings, slower = navsim_v2(tmp_path), Arc(speed=2.0)
    first, again = drive(settings), drive(settings, slower, scenes=slice(6), team={"country": "Ö"})
    again.adapter.write_extras([first.folder, again.folder], tmp_path)
    command = [python, "-B", "-c", SHOW_SUBMISSION, tmp_path / "submission.pkl"]
    submission = json.loads(subprocess.check_output(command, cwd=PEERS / "navsim"))

    (one,), (two,) = (submission.pop(f"{n}_stage_predictions") for n in ("first", "second"))
    assert (list(one), len(two)) == (["a0", "a1", "b0", "b1"], 8)
    times_s = np.arange(1, 9) * 0.5
    assert np.array(two["a1-far"]) == pytest.approx(slower.at(times_s), abs=1e-5)
    assert np.array(one["b0"]) == pytest.approx(Arc().at(times_s), abs=1e-5)
    blank = dict.fromkeys(["team_name", "authors", "email", "institution"], "")
    assert submission == blank | {"country / region": "Ö"}
