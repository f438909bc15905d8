"""Shards as local processes, with a simulator that fails in each way that real ones do."""

import json
import subprocess
import sys
import time

import pytest

from roadworks.benchmarks.official.adapter import Scene
from roadworks.benchmarks.official.scene_list import deal
from roadworks.errors import UsageError

DRIVE = """
import json, sys
from functools import partial
from roadworks.benchmarks.official import config, dispatch, local_launch, order
from roadworks.store import artifacts, config as store, identity, runs
run = runs.Run.open(artifacts.Store(store.StoreConfig(**json.loads(sys.argv[1]))), sys.argv[2])
toy = config.PluginSimulatorConfig(**json.loads(sys.argv[3]))
key = identity.Identity(kind="rollouts", config={}, inputs={}, code={})
ledger = dispatch.Ledger(run, key, order.open_adapter(toy).scenes(), None)
dispatch.Dispatcher("toy", toy, "cpu", partial(local_launch.launch_locally, run)).fill(ledger)
"""


def gaps(ledger):
    return [scene.name for scene in ledger.gaps()]


def test_shards_at_once_drive_each_scene_once_and_leave_no_process(toy, drive):
    ledger = drive(shards=3, shards_at_once=2)
    assert ledger.table()["toy_score"].tolist() == pytest.approx([10, 20, 30, 40, 50, 60])
    assert toy.driven == ["s1", "s2", "s3", "s4", "s5", "s6"]
    assert len(ledger.shards) == 3
    assert ledger.shortfall() is None
    assert toy.survivors == []


@pytest.mark.fault(number=2)
def test_crashes_are_no_zeros_and_another_try_fills_only_the_gaps(toy, drive):
    toy.befall(s2="crash", s3="skip", s5="nan")
    first = drive()
    assert gaps(first) == ["s2", "s3", "s5"]
    assert first.crashes == {"s2": "no map", "s5": "its score is nan"}
    assert first.shortfall() == "lacks 3 of 6 scenes. 2 crashed, such as s2: no map."

    toy.befall()
    second = drive(shards=2)
    assert toy.driven == ["s2", "s3", "s5"]
    assert second.table()["toy_score"].tolist() == pytest.approx([10, 20, 30, 40, 50, 60])


def test_scenes_that_are_scored_together_are_repeated_together(toy, drive):
    toy.list_scenes(s1={"group": "pair"}, s4={"group": "pair"})
    toy.befall(s4="crash")
    assert gaps(drive()) == ["s1", "s4"]


@pytest.mark.parametrize(
    ("mishap", "message", "logged"),
    [
        ("die", "toy ended with status -9", "CUDA error"),
        ("lose the renderer", "renderer ended with status 1", "out of memory"),
        ("cut short", "s2.json is cut short or damaged", "s2.json"),
    ],
)
def test_a_fault_is_named_and_costs_only_the_rest_of_its_shard(
    toy, drive, capsys, mishap, message, logged
):
    toy.befall(s2=mishap)
    ledger = drive(shards=2)
    assert gaps(ledger) == ["s2", "s3"]
    assert message in ledger.shortfall()
    assert logged in capsys.readouterr().out
    assert toy.survivors == []


def test_a_simulator_that_hangs_is_ended(toy, drive):
    toy.befall(s1="hang in an episode")
    assert "more than shard_hours" in drive(shard_hours=0.0005).shortfall()
    assert toy.survivors == []


def test_a_step_that_is_killed_leaves_no_process(toy, new_run, tmp_path, monkeypatch):
    def wait_until(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    toy.befall(s1="hang in an episode")
    run = new_run()
    arguments = [run.store.config.model_dump_json(), run.id, json.dumps(toy.settings())]
    with subprocess.Popen([sys.executable, "-c", DRIVE, *arguments]) as step:
        # The renderer, the simulator and its episode.
        wait_until(lambda: step.poll() is not None or (toy.driven and len(toy.survivors) == 3))
        assert step.poll() is None
        step.kill()
    wait_until(lambda: toy.survivors == [])


def test_results_that_the_policy_had_no_part_in_are_refused(toy, drive):
    toy.befall(s1="make it up")
    assert "never asked the policy" in drive(limit=1).shortfall()


def test_a_missing_simulator_says_what_to_get(toy, drive):
    (toy.root / "toy_simulator.py").unlink()
    with pytest.raises(UsageError, match=r"toy_simulator\.py is missing\. Get the toy"):
        drive()


@pytest.mark.parametrize(
    ("listed", "settings", "message"),
    [
        ({}, {"expected_scenes": 7}, "names 6 scenes, but expected_scenes is 7"),
        ({"s2": {"name": "s1"}}, {}, "names s1 more than once"),
        (
            {"s6": {"cameras": ["rear"]}},
            {},
            "1 of 6 scenes lack the camera front, the policy's front. s6 has: rear",
        ),
        ({}, {"scene_list": "/no/such/list"}, "/no/such/list is missing"),
        ({}, {"known_scores": {"s9": 90}}, "known_scores names s9"),
    ],
)
@pytest.mark.fault(number=12)
def test_a_bad_scene_list_is_refused_before_any_rollout(toy, drive, listed, settings, message):
    toy.list_scenes(**listed)
    with pytest.raises(UsageError, match=message):
        drive(**settings)
    assert toy.driven == []


@pytest.mark.parametrize("shards", [1, 2, 3, 50])
def test_every_scene_is_dealt_once_and_with_its_group(shards):
    scenes = [Scene(f"s{n}", "log", (), group=f"g{n % 2}" if n < 6 else None) for n in range(9)]
    dealt = deal(scenes, shards)
    assert sorted((one for shard in dealt for one in shard), key=scenes.index) == scenes
    assert len(dealt) == min(shards, 5)
    for group in ("g0", "g1"):
        assert sum(any(one.group == group for one in shard) for shard in dealt) == 1
