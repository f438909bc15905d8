"""Leaks are planted in real logs on disk, and looked for in the report of a real run."""

import shutil
from dataclasses import replace

import drives
import numpy as np
import pandas as pd
import pytest
from commands import SMOKE

from roadworks.lineage.ancestry import Genealogy
from roadworks.lineage.entrant import Entrant
from roadworks.lineage.trace import trace
from roadworks.logs.footprint import Footprint
from roadworks.logs.writer import write_log
from roadworks.reporting.leakage import LOG_COLUMNS, SeenData, check, log_id
from roadworks.reporting.pages import render
from roadworks.review.comparison import compare
from roadworks.review.leaderboard import leaderboard
from roadworks.scene.road import Lane, RoadMap
from roadworks.steps.__main__ import execute
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.leaks import Leakage
from roadworks.store.results import REPORT_FILE, TABLE_FILE
from roadworks.store.runs import Run
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.launching import first_launch
from roadworks_pipelines.cli.model_names import checkpoints_to_evaluate

pytestmark = pytest.mark.fault(number=7)
SETTINGS = [
    *SMOKE,
    "data=logs",
    "data.missing_camera=render",
    "data.sources.logs.eval=[city_test]",
    "benchmarks=[open-loop]",
    "controls=[constant-velocity]",
    "cache.shards=1",
    *(f"{stage}.max_steps=2" for stage in ("pretrain", "midtrain", "posttrain")),
]
WARM = ["promote.enabled=true", "promote.primary=open-loop", "promote.warm_start=true"]


def drive(name, y_m, speed, town="north"):
    """Along x for 6 s."""
    made = drives.drive(6, speed, acceleration=speed / 20, start=(0, y_m, 0), name=name)
    lane = Lane(1, *(drives.line(y_m + left_m) for left_m in (0, 2, -2)))
    return replace(made, road=RoadMap([lane]), map_frame=town and f"city/{town}")


FIRST_TRAINING = [
    drive("city_train/kept-name", 1000, 5),
    drive("city_train/original", 2000, 6, town=None),
    drive("city_train/<b>road", 0, 7),
]
HELD_OUT = [drive("city_val/tuning", 5000, 8), drive("city_test/far", 55, 9)]
PLANTED = [
    drive("city_test/kept-name", 3000, 10),
    replace(FIRST_TRAINING[1], name="city_test/renamed"),
    drive("city_test/beside", 45, 11),
    drive("city_test/other-town", 0, 12, town="south"),
    drive("city_test/own-map", 0, 13, town=None),
]
FOUND = {
    "city_test/kept-name": ("name", "city_train/kept-name", None),
    "city_test/renamed": ("content", "city_train/original", None),
    "city_test/beside": ("distance", "city_train/<b>road", 45),
}


def carry_out(store, config):
    """In this process, which saves importing torch for each step."""
    run = first_launch(config, []).record(store)
    for task in run.record.tasks:
        execute(run, task, cpus=1)
    return run


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """The second starts from the first one's weights, and holds none of its training logs."""
    home, runs = tmp_path_factory.mktemp("leaks"), []
    store = Store(StoreConfig(uri=str(home / "store"), scratch=str(home / "scratch")))
    later = [drive("city_train/new", 9000, 4), *HELD_OUT, *PLANTED]
    for night, logs in enumerate([[*FIRST_TRAINING, *HELD_OUT], later]):
        for one in logs:
            write_log(home / str(night), one, None)
        settings = [*SETTINGS, *WARM, "promote.min_logs=2", f"data.root={home / str(night)}"]
        runs.append(carry_out(store, compose_config(settings)))
    return runs


def evaluated(nights, model):
    """As `roadworks evaluate`, on the second night's logs."""
    store = nights[0].store
    config = compose_config([*SETTINGS, f"data.root={nights[1].record.config['data']['root']}"])
    adopted = checkpoints_to_evaluate(store, str(model))[0]
    return carry_out(store, config.model_copy(update={"evaluated": adopted}))


def leakage(run: Run):
    return Leakage.of(run.store, run.output("report"))


def by_log(run):
    leaks = leakage(run).benchmarks["open-loop"].leaks
    return {one.scene.partition("@")[0]: (one.kind, one.log, one.distance_m) for one in leaks}


def page(run):
    return " ".join(run.store.read(run.output("report").link, REPORT_FILE).decode().split())


def test_a_scene_55_m_away_is_clean(nights):
    assert by_log(nights[0]) == {}
    assert "no overlap found" in page(nights[0])


def test_a_warm_start_inherits_a_leak_of_each_kind(nights):
    assert by_log(nights[1]) == FOUND
    assert (leakage(nights[1]).training_logs, leakage(nights[1]).gaps) == (4, [])


def test_the_report_gives_scores_without_them_and_says_what_it_could_not_check(nights):
    run = nights[1]
    found = leakage(run).benchmarks["open-loop"]
    table = pd.read_parquet(run.store.open(run.output("evaluate-open-loop").link) / TABLE_FILE)
    rest = table[~table["log"].isin(FOUND)].groupby("policy")["ade_m"].mean()
    for policy in ("posttrain", "constant-velocity"):
        assert found.without[policy].mean == pytest.approx(rest[policy])
    assert f"<b>{rest['constant-velocity']:.2f}</b>" in page(run)
    assert "Not checked. Distance, for 4 of 12 scenes" in page(run)
    assert "city_train/&lt;b&gt;road" in page(run)


def test_comparisons_and_rankings_warn_of_them(nights, tmp_path):
    leaks = len(leakage(nights[1]).benchmarks["open-loop"].leaks)
    sides = [Entrant(nights[1], stage) for stage in ("midtrain", "posttrain")]
    warnings = compare(*sides, 0, tmp_path).benchmarks["open-loop"].warnings
    assert f"The candidate met {leaks} of these scenes in training" in " ".join(warnings)
    table = leaderboard([Entrant(nights[0], "posttrain"), sides[1]], tmp_path)
    assert [board.standings[0].leaks for board in table.boards] == [leaks, 0]
    shown = render("leaderboard.html", {"title": "", **vars(table)})
    assert f"{leaks} scenes met in training" in shown


def test_an_older_checkpoint_is_checked_by_its_run_or_as_a_copy(nights, tmp_path):
    assert by_log(evaluated(nights, nights[0].id)) == FOUND
    checkpoint = nights[0].store.open(nights[0].output("pretrain").parts["seed-0"])
    [stage] = (
        Genealogy(nights[0].store)
        .of(checkpoints_to_evaluate(nights[0].store, str(checkpoint))[0].checkpoints["seed-0"])
        .stages
    )
    assert stage.snapshot.digest == nights[0].output("snapshot").digest
    assert (
        by_log(evaluated(nights, f"models:/{nights[0].task('promote').config['model']}@champion"))
        == FOUND
    )


def test_a_checkpoint_from_elsewhere_is_not_called_clean(nights, tmp_path):
    checkpoint = nights[0].store.open(nights[0].output("posttrain").parts["seed-0"])
    weights = shutil.copytree(checkpoint, tmp_path / "foreign") / "model.safetensors"
    data = bytearray(weights.read_bytes())
    data[-4] ^= 1
    weights.unlink()
    weights.write_bytes(data)
    shown = page(evaluated(nights, weights.parent))
    assert "was trained outside this store" in shown
    assert "no overlap found" not in shown


def test_lineage_follows_a_warm_start_to_the_first_nights_logs(nights):
    found = trace(nights[1])
    [digest], trail = next(s for s in found.scores if s.policy == "posttrain").checkpoints, []
    while digest not in found.initial_weights:
        trail.append(found.checkpoints[digest])
        digest = trail[-1].start
    assert [one.made_by.run for one in trail] == [nights[1].id] * 3 + [nights[0].id] * 3
    data = found.data[found.caches[trail[-1].cache].data]
    assert "city_train/original" in {log.name for log in data.logs}


def test_a_lost_cache_is_named(nights, tmp_path):
    shutil.copytree(nights[1].store.files.uri(), tmp_path / "store")
    store = Store(StoreConfig(uri=str(tmp_path / "store"), scratch=str(tmp_path)))
    shutil.rmtree(store.files.uri(lost := nights[0].output("index-cache").path))
    ancestors, gaps = Genealogy(store).data_of(nights[1].output("posttrain").parts.values())
    assert [one.cache for one in ancestors] == [nights[1].output("index-cache")]
    assert gaps == [f"the store has lost {lost}"]


def test_generated_scenes_that_share_coordinates_are_not_flagged(smoke_run):
    store = Store(StoreConfig(uri=str(smoke_run[0].path / "store")))
    for found in leakage(Run.open(store, smoke_run[1]["run"])).benchmarks.values():
        assert found.leaks == []
        assert "share no map frame" in found.unchecked[0]


def test_drives_that_stand_still_do_not_match_each_other():
    assert Footprint.of(drives.drive(speed=0)).motion is None


def test_among_many_logs_it_finds_what_a_plain_search_does():
    rng = np.random.default_rng(0)
    logs, scenes = rng.uniform(0, 20_000, (20_000, 2)), rng.uniform(0, 20_000, (200, 2))

    def rows(split, points):
        tracks = [f"LINESTRING ({x} {y}, {x} {y})" for x, y in points]
        cells = [
            (f"{split}/{split}{n}", f"{split}{n}", None, "a/b", t) for n, t in enumerate(tracks)
        ]
        return pd.DataFrame(cells, columns=LOG_COLUMNS)

    places = rows("a_val", scenes).assign(scene=lambda own: own["log"])
    places["log_id"] = places["log"].map(log_id)
    found = check(SeenData(rows("a_train", logs), (), []), places.assign(policy=""), [], places)
    nearest_m = np.linalg.norm(scenes[:, None] - logs, axis=-1).min(axis=1)
    assert [leak.distance_m for leak in found.leaks] == pytest.approx(
        sorted(nearest_m[nearest_m <= 50])
    )
    assert 0 < len(found.leaks) < len(scenes)
