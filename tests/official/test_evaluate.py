"""`roadworks evaluate`, and official benchmarks as steps of a run."""

import json
import math
import shutil
from pathlib import Path

import pytest
from commands import SMOKE, Home, having
from simulators import WITH_PLUGINS, Evaluation, evaluate, steady_checkpoint

ONLY = "benchmarks=[]"
EVERY_SCENE = ["s1", "s2", "s3", "s4", "s5", "s6"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It scores 50 on each of the toy's scenes."""
    return steady_checkpoint(tmp_path_factory.mktemp("steady") / "model", speed=5)


def scores_of(outcome, policy):
    return {one["benchmark"]: one["mean"] for one in outcome["scores"] if one["policy"] == policy}


def test_a_run_and_a_copy_of_its_checkpoint_score_as_the_run_did(smoke_run, home, tmp_path):
    trained = smoke_run[1]
    again = home.json("evaluate", "latest")
    assert scores_of(again, "posttrain") == scores_of(trained, "posttrain")
    assert scores_of(again, "midtrain") == {}
    assert having(again, "cached") == ["generate", "snapshot"]
    assert 'data-policy="posttrain"' in Path(again["report"]).read_text()
    said = [
        (home.path / f"store/runs/{one['run']}/steps/evaluate-open-loop/log.txt").read_text()
        for one in (trained, again)
    ]
    assert ["scenes from the logs" in log for log in said] == [True, False]

    results = sorted(home.path.glob("store/artifacts/results/*/*"))
    folder = shutil.copytree(trained["checkpoints"]["midtrain/seed-0"], tmp_path / "copy")
    copied = home.json("evaluate", folder, *SMOKE)
    assert scores_of(copied, "checkpoint") == scores_of(trained, "midtrain")
    assert sorted(home.path.glob("store/artifacts/results/*/*")) == results


@pytest.mark.fault(number=1)
def test_a_partial_run_has_no_score_until_a_rerun_fills_its_gaps(toy, model, tmp_path):
    toy.befall(s2="crash", s5="skip")
    partial = evaluate(tmp_path, model, ONLY, toy.override(), status=1)
    assert partial.outcome["scores"] == []
    assert "lacks 2 of 6 scenes. 1 crashed, such as s2: no map." in partial.error("toy")
    assert "its evaluation failed" in partial.report
    [gaps] = partial.home.path.glob("store/runs/*/steps/evaluate-toy/gaps.json")
    assert json.loads(gaps.read_text()) == {"checkpoint/seed-0": {"s2": "no map", "s5": None}}

    toy.befall()
    rerun = ("rerun", "latest", "evaluate-toy", "--downstream")
    done = Evaluation(partial.home, partial.home.json(*rerun))
    assert toy.driven == ["s2", "s5"]
    score, rows = done.score("toy"), done.rows("toy")
    assert (score["mean"], score["scenes"], score["official"]) == (pytest.approx(50), 6, True)
    assert score["details"] == {"metres": pytest.approx(5)}
    assert score["scorer"].startswith("plugin-simulator@v1/")
    assert rows["scene"].tolist() == EVERY_SCENE
    recorded = rows[["seed", "rollout", "navigation", "scorer"]].drop_duplicates()
    assert recorded.to_numpy().tolist() == [[0, 0, "none", score["scorer"]]]
    assert "An official benchmark" in done.report
    submission = done.folder("toy") / "checkpoint/seed-0/submission.json"
    assert json.loads(submission.read_text()) == EVERY_SCENE

    toy.befall()
    moved = evaluate(tmp_path, model, ONLY, toy.override(shards=2))
    assert (moved.step("evaluate-toy")["status"], toy.driven) == ("cached", [])
    moved.home.json(*rerun, "benchmarks.toy.shards=1")
    assert toy.driven == EVERY_SCENE


@pytest.mark.fault(number=3)
def test_scores_under_other_settings_of_the_simulator_are_not_compared(toy, model, tmp_path):
    plain = evaluate(tmp_path, model, ONLY, toy.override())
    other = evaluate(tmp_path, model, ONLY, toy.override(options={"before_fixes": True}))
    refusal = plain.home.call("compare", plain.outcome["run"], other.outcome["run"], status=2)
    assert "before_fixes" in refusal.stdout + refusal.stderr


def test_the_veto_drives_in_a_simulator_and_its_results_stand_apart(toy, tmp_path):
    model = steady_checkpoint(tmp_path / "wary", speed=5, wary=True)
    plain = evaluate(tmp_path, model, ONLY, toy.override())
    vetoed = evaluate(tmp_path, model, ONLY, toy.override(), "driver.veto=true")
    assert plain.score("toy")["mean"] == pytest.approx(50)
    assert vetoed.score("toy")["mean"] < 40
    for one, on in ((plain, False), (vetoed, True)):
        assert (one.score("toy")["selector"], one.score("toy")["veto"]) == (False, on)
        assert one.rows("toy")["veto"].tolist() == [on] * 6
        assert ("checkpoint with veto" in one.report) == on

    compared = plain.home.json("compare", plain.outcome["run"], vetoed.outcome["run"])
    assert compared["settings"] == {"driver.veto": "false → true"}
    [board] = plain.home.json("leaderboard")["boards"]
    assert [one["side"]["options"] for one in board["standings"]] == ["", "veto"]


def test_a_plan_with_nan_is_an_error_though_the_simulator_scores_it(toy, tmp_path):
    broken = steady_checkpoint(tmp_path / "model", speed=math.nan)
    done = evaluate(tmp_path, broken, ONLY, toy.override(shards=3), status=1)
    assert "plan that is not finite" in done.error("toy")
    assert done.outcome["scores"] == []
    assert set(toy.driven) <= {"s1", "s2"}


@pytest.mark.fault(number=4)
def test_an_installation_that_misses_its_known_scores_drives_no_model(toy, model, tmp_path):
    toy.befall(s4="miscompute")
    known = toy.override(known_scores={"s3": 30, "s4": 40})
    done = evaluate(tmp_path, model, ONLY, known, status=2)
    assert "Constant velocity scores 20.00 on s4, and not 40" in done.error("toy")
    assert toy.driven == ["s3", "s4"]


def test_a_run_scores_a_trial_and_marks_the_logs_that_it_trained_on(toy, home):
    [logs] = home.path.glob("store/artifacts/snapshot/*/*/logs.json")
    seen = next(log for log in json.loads(logs.read_text())["logs"] if "train" in log["roles"])
    toy.list_scenes(s1={"log": seen["name"].partition("/")[2]})
    home.env |= WITH_PLUGINS
    trial = toy.override(limit=3, known_scores={"s6": 60})
    done = Evaluation(home, home.json("run", *SMOKE, trial))
    assert having(done.outcome, "ran") == ["scenes-toy", "evaluate-toy", "report"]
    score, rows = done.score("toy"), done.rows("toy")
    assert (score["policy"], score["scenes"], score["official"]) == ("posttrain", 3, False)
    assert "A part of an official benchmark" in done.report
    assert rows["trained_on_log"].tolist() == [True, False, False]
    unseen = rows["toy_score"][1:].mean()
    assert score["details"]["toy_score_without_them"] == pytest.approx(unseen)
    assert "1 of 3 scenes overlap with training" in done.report
    assert "an official benchmark gives only the names of its logs" in done.report


def test_a_checkpoint_whose_camera_a_scene_lacks_is_refused_before_any_rollout(toy, tmp_path):
    model = steady_checkpoint(tmp_path / "model", overrides=["observation.cameras=[front,rear]"])
    toy.list_scenes(**{name: {"cameras": ["front", "back"]} for name in EVERY_SCENE[:-1]})
    rig = toy.override(cameras={"front": "front", "rear": "back"})
    error = evaluate(tmp_path, model, ONLY, rig, status=2).error("toy")
    assert "1 of 6 scenes lack the camera back, the policy's rear. s6 has: front." in error
    assert toy.driven == []


def test_a_missing_simulator_stops_a_run_before_it_trains(tmp_path):
    nowhere = f"benchmarks.navsim-v1.simulator.root={tmp_path}/nowhere"
    outcome = Home(tmp_path).json("run", *SMOKE, "benchmarks=[navsim-v1]", nowhere, status=2)
    error = Evaluation(None, outcome).error("navsim-v1")
    assert f"{tmp_path}/nowhere" in error
    assert "github.com/autonomousvision/navsim" in error
    assert {"pretrain", "evaluate-navsim-v1"} <= set(having(outcome, "skipped"))
    assert outcome["scores"] == []
