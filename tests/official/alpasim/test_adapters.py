"""The launch as it is described, the scene lists, and AlpaSim's result file."""

import json
import math
from pathlib import Path

import pytest
import yaml
from pydantic import TypeAdapter

from roadworks.benchmarks.config import BenchmarkConfig
from roadworks.benchmarks.official.adapter import Scene, Shard
from roadworks.benchmarks.official.alpasim.results import SUMMARY
from roadworks.benchmarks.official.rows import read_rows
from roadworks.errors import UsageError
from roadworks.settings import imported

CONFIGS = Path(__file__).parents[3] / "configs/benchmarks"
TRACKS = ["alpasim-physical-ai", "alpasim-nuplan"]


def adapter(track=TRACKS[0], **changes):
    settings = yaml.safe_load((CONFIGS / f"{track}.yaml").read_text())[track] | changes
    config = TypeAdapter(BenchmarkConfig).validate_python(settings)
    return imported(config.target)(config)


@pytest.fixture
def shard(tmp_path):
    scenes = tuple(Scene(name, name, ()) for name in ("clean", "front", "rear", "dead"))
    return Shard(scenes, tmp_path, tuple(range(7000, 7016)))


@pytest.fixture
def summary(test_data):
    """Written by AlpaSim's own aggregation, from made-up rollouts."""
    path = test_data / "benchmark-samples/generated/alpasim-results-summary.json"
    if not path.exists():
        pytest.skip(f"the test data has no {path.name}")
    return json.loads(path.read_text())


def read(shard, text):
    (shard.folder / SUMMARY).parent.mkdir()
    (shard.folder / SUMMARY).write_text(text)
    return read_rows(adapter(), shard)


@pytest.mark.fault(number=2)
def test_a_crash_is_not_a_driving_failure(shard, summary):
    table, receipt = read(shard, json.dumps(summary))
    assert receipt.crashes == {"dead": "boom"}
    assert table["scene"].tolist() == ["clean", "front", "rear"]
    assert table["scene_score"].tolist() == pytest.approx([100, 0, 125 / 3])
    assert table["failure"].fillna("").tolist() == ["", "collision_at_fault", ""]


@pytest.mark.fault(number=5)
def test_the_score_and_alpasims_own_figures_follow_from_the_columns(shard, summary):
    table, _ = read(shard, json.dumps(summary))
    clean = (1 - table["collision_at_fault"]) * (1 - table["offroad"])
    recomputed = 100 * clean * (table["progress_clipped_rel"] / 0.8).clip(upper=1)
    assert table["scene_score"].tolist() == pytest.approx(recomputed.tolist())
    details, (theirs,) = adapter().details(table), summary["metrics_results"]
    assert details["km_per_incident"] == theirs["avg_dist_between_incidents_at_fault"]
    assert details["collision_at_fault"] == theirs["collision_at_fault"]
    assert table["collision_rear"].mean() == theirs["collision_rear"]
    assert math.isnan(adapter().details(table[table["scene"] != "front"])["km_per_incident"])


def test_an_unscored_rollout_is_a_gap(shard, summary):
    summary["rollouts"][0] |= {"status": "unscored", "score": None, "score_metrics": None}
    table, receipt = read(shard, json.dumps(summary))
    assert "not scored" in receipt.crashes["clean"]
    assert "clean" not in set(table["scene"])


DAMAGE = {
    "truncated": lambda text: text[:-200],
    "empty": lambda text: "",
    "newer schema": lambda text: text.replace('"schema_version": 1', '"schema_version": 2'),
    "NaN": lambda text: text.replace('"score": 1.0', '"score": NaN'),
    "no scene": lambda text: text.replace("clipgt_id", "clip"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_summary_gives_no_rows(shard, summary, damage):
    table, receipt = read(shard, DAMAGE[damage](json.dumps(summary)))
    assert table.empty
    assert "results-summary.json is cut short or damaged" in receipt.fault


def test_a_simulator_that_died_leaves_only_gaps(shard):
    assert list(adapter().read(shard)) == []


@pytest.mark.parametrize("track", TRACKS)
@pytest.mark.parametrize("text", ["", "scenes: [", "a,b\n1,2\n", "scenes: {scene_ids: [1]}"])
def test_a_file_that_is_no_scene_list_is_refused(tmp_path, track, text):
    (tmp_path / "list").write_text(text)
    with pytest.raises(UsageError, match="scene_list must be a file like"):
        adapter(track, scene_list=str(tmp_path / "list")).scenes()


@pytest.mark.parametrize(
    ("track", "with_gpu"), list(zip(TRACKS, [["renderer", "physics"], ["renderer"]], strict=True))
)
def test_only_the_services_that_need_a_gpu_ask_for_one(shard, track, with_gpu):
    processes = adapter(track).processes(shard)
    assert [process.name for process in processes if process.installation.gpus] == with_gpu


@pytest.mark.parametrize("harmonizer", [True, False])
def test_settings_reach_the_command_lines(shard, harmonizer):
    track = adapter(harmonizer=harmonizer, overrides=["controller=nonlinear"])
    commands = {process.name: process.command for process in track.processes(shard)}
    assert ("--enable-harmonizer" in commands["renderer"]) == harmonizer
    assert commands["wizard"][-1] == "controller=nonlinear"
