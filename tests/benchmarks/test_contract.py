"""What every benchmark promises. A new one gets a row in `CONFIGS`."""

from typing import get_args

import drives
import numpy as np
import pandas as pd
import pytest

from roadworks.benchmarks.config import BenchmarkConfig, PluginBenchmarkConfig
from roadworks.driver.controls import ConstantVelocity, Expert
from roadworks.driver.recording import Recorder, Replay
from roadworks.errors import RoadworksError
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.settings import imported

BUILT_IN = "open-loop,sim-closed-loop,sim-reactive,sim-reprojected,sim-pdms,sim-epdms"
CONFIGS = {
    **drives.config(f"benchmarks=[{BUILT_IN}]").benchmarks,
    "plug-in": PluginBenchmarkConfig(kind="plugin", target="plugins.benchmark:SpeedError"),
}
LOGS = [
    Log(drives.drive(8, 12, -1.5, others=[drives.Other(55)], name="a_val/braking"), None),
    Log(drives.drive(8, 4, 2, name="a_val/speeding-up"), None),
]
SPOILT = {
    "a scene is missing": lambda rows, metric: rows[1:],
    "a scene has no score": lambda rows, metric: [rows[0] | {metric: None}, *rows[1:]],
    "a scene comes twice": lambda rows, metric: [*rows, rows[0]],
    "a scene is not listed": lambda rows, metric: [*rows, rows[0] | {"scene": "another"}],
    "a rollout is partial": lambda rows, metric: [
        *(row | {"rollout": 0} for row in rows),
        rows[0] | {"rollout": 1},
    ],
    "there is nothing": lambda rows, metric: [],
}


@pytest.fixture(params=CONFIGS)
def benchmark(request):
    config = CONFIGS[request.param]
    benchmark = imported(config.target)(config, "render")
    for log in LOGS:
        benchmark.add(log)
    return benchmark


def test_every_kind_has_a_row_but_those_that_need_a_simulator():
    kinds = get_args(get_args(BenchmarkConfig)[0])
    built_in = {kind for kind in kinds if ".official." not in kind.__module__}
    assert set(map(type, CONFIGS.values())) == built_in


def test_it_scores_the_scenes_that_were_fixed_beforehand(benchmark, tmp_path):
    scenes = list(benchmark.scenes)
    table = benchmark.table(drives.Steady(5, frame_ages_s=(1.0, 0.0)), tmp_path)

    assert list(table["scene"]) == list(benchmark.scenes) == scenes
    assert set(table["log"]) == {log.drive.name for log in LOGS}
    assert table["rendered"].all()
    assert {"tags", "rollout", benchmark.metric} <= set(table)
    assert benchmark.scorer
    assert not benchmark.official
    assert all(isinstance(value, float) for value in benchmark.details(table).values())
    table.to_parquet(tmp_path / "scenes.parquet")


def test_the_expert_beats_constant_velocity_and_scores_the_same_each_time(benchmark, tmp_path):
    expert, floor, again = (
        benchmark.table(driver(), tmp_path) for driver in (Expert, ConstantVelocity, Expert)
    )
    lead = (expert[benchmark.metric] - floor[benchmark.metric]).mean()
    assert lead > 0 if benchmark.higher_is_better else lead < 0
    pd.testing.assert_frame_equal(expert, again)


def test_stored_plans_bring_back_the_scores_and_the_pictures(benchmark, tmp_path):
    driver, scene = ConstantVelocity(), next(iter(benchmark.scenes))
    table = benchmark.table(recorder := Recorder(driver), tmp_path)
    recorder.write(tmp_path)
    pd.testing.assert_frame_equal(benchmark.table(Replay(tmp_path), tmp_path), table)
    film = benchmark.film(scene, Replay(tmp_path))
    assert np.array_equal(film, benchmark.film(scene, driver))
    assert len(film) > 1 or isinstance(benchmark.config, PluginBenchmarkConfig)


@pytest.mark.parametrize("fault", SPOILT)
@pytest.mark.fault(number=1)
def test_partial_results_are_refused(benchmark, tmp_path, monkeypatch, fault):
    rows = SPOILT[fault](list(benchmark.run(Expert(), tmp_path)), benchmark.metric)
    monkeypatch.setattr(benchmark, "run", lambda driver, folder: rows)
    with pytest.raises(RoadworksError, match="differ from the scene list"):
        benchmark.table(Expert(), tmp_path)


def test_a_plan_that_is_not_finite_is_an_error_and_not_a_score(benchmark, tmp_path):
    with pytest.raises(RoadworksError, match="plan that is not finite"):
        benchmark.table(drives.Steady(np.nan), tmp_path)


def test_a_log_with_nothing_to_see_is_refused_before_any_driving(benchmark):
    scenes = list(benchmark.scenes)
    with pytest.raises(UnusableLog, match="no map"):
        benchmark.add(Log(drives.drive(road=None), None))
    assert list(benchmark.scenes) == scenes
