import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from cluster_parts import wait_for
from commands import ROADWORKS, SMOKE, having

from roadworks.driver.neural import NeuralDriver

SCORING = ["evaluate-sim-closed-loop", "evaluate-open-loop", "report"]
NO_SCORING = ("benchmarks.sim-closed-loop=null", "benchmarks.open-loop=null")


def uri(outcome, step):
    return Path(next(one["uri"] for one in outcome["steps"] if one["name"] == step))


def test_a_run_scores_both_stages_and_the_controls(smoke_run):
    _, outcome = smoke_run
    assert outcome["status"] == "succeeded"
    assert len(having(outcome, "ran")) == len(outcome["steps"])
    scores = {(score["benchmark"], score["policy"]): score for score in outcome["scores"]}
    assert scores.keys() == {
        (benchmark, policy)
        for benchmark in ("sim-closed-loop", "open-loop")
        for policy in ("midtrain", "posttrain", "expert", "constant-velocity")
    }
    assert scores["sim-closed-loop", "expert"]["mean"] == 100
    assert scores["open-loop", "expert"]["mean"] < 1e-6
    assert not any(score["official"] or score["out_of_domain"] for score in scores.values())
    assert Path(outcome["report"]).is_file()


def test_a_checkpoint_loads_in_one_call(smoke_run):
    driver = NeuralDriver.load(smoke_run[1]["checkpoints"]["posttrain/seed-0"])
    assert driver.network.spec.observation.width_px == 128
    assert driver.network.navigation is not None


@pytest.mark.parametrize("runtime", [(), ("resources.train.cpus=2", "posttrain.workers=1")])
def test_the_same_run_again_reuses_every_step(home, smoke_run, runtime):
    again = home.json("run", *SMOKE, *runtime)
    assert len(having(again, "cached")) == len(again["steps"])
    assert again["scores"] == smoke_run[1]["scores"]
    assert "Seed 0" in home.call("logs", "latest", "midtrain").stdout


def test_a_changed_setting_is_named_and_reruns_only_what_follows(home):
    plan = {step["name"]: step for step in home.json("plan", *SMOKE, "posttrain.lr=1e-4")["steps"]}
    assert [name for name, step in plan.items() if not step["reused"]] == ["posttrain", *SCORING]
    assert plan["posttrain"]["reasons"] == ["posttrain.lr: 0.006 → 0.0001"]
    assert having(home.json("run", *SMOKE, "posttrain.lr=1e-4"), "ran") == ["posttrain", *SCORING]


def test_a_rerun_runs_one_step_and_adds_an_attempt(home, smoke_run):
    first = smoke_run[1]
    rerun = home.json("rerun", "latest", "report")
    assert having(rerun, "ran") == ["report"]
    old, new = uri(first, "report"), uri(rerun, "report")
    assert old.parent.name == new.parent.name
    assert old.name != new.name
    assert uri(home.json("status", first["run"]), "report").name == old.name
    assert [run["run"] for run in home.json("runs")["runs"]] == [rerun["run"], first["run"]]


def test_rebuilding_equal_content_retrains_nothing(home):
    rerun = home.json("rerun", "latest", "build-cache", "--downstream")
    assert having(rerun, "ran") == ["build-cache-0", "build-cache-1"]


def test_a_deleted_store_is_built_again_alone(home):
    shutil.rmtree(min((home.path / "store/artifacts/log-cache").iterdir()))
    ran = having(home.json("run", *SMOKE), "ran")
    assert ran in (["build-cache-0", "index-cache"], ["build-cache-1", "index-cache"])
    assert "Built 1 stores" in home.call("logs", "latest", "build-cache").stdout


def test_a_rerun_refuses_to_misdescribe_what_it_keeps(home):
    refused = home.call("rerun", "latest", "posttrain", "pretrain.lr=0.1", status=2)
    assert "pretrain.lr" in refused.stderr


def test_a_failed_benchmark_leaves_the_others_and_a_report(home):
    broken = "+benchmarks.broken={kind:plugin,target:'plugins.benchmark:NoSuchClass'}"
    home.import_from(Path(__file__).parents[1])
    outcome = home.json("run", *SMOKE, broken, status=2)
    assert (outcome["status"], having(outcome, "failed")) == ("failed", ["evaluate-broken"])
    assert len(outcome["scores"]) == 8
    assert "missing: its evaluation failed" in Path(outcome["report"]).read_text()


@pytest.mark.parametrize("processes", [1, 2])
def test_an_interrupted_run_resumes(home, processes):
    longer = (*SMOKE, *NO_SCORING, "posttrain.max_steps=150", "posttrain.passes=50")
    longer += (f"posttrain.processes={processes}", f"resources.train.cpus={processes}")
    command = [ROADWORKS, "run", *longer, "--json"]
    with subprocess.Popen(command, env=home.environment, stdout=subprocess.PIPE) as process:
        wait_for(
            lambda: len(list(home.path.glob("store/runs/*/*/posttrain/curves.json"))) > 1, "a step"
        )
        process.send_signal(signal.SIGTERM)
        stopped = json.loads(process.communicate()[0])
    assert (process.returncode, stopped["status"]) == (1, "interrupted")
    assert having(home.json("run", *longer), "ran") == ["posttrain", "report"]
    assert "resumes at step" in home.call("logs", "latest", "posttrain").stdout
    assert not list(home.path.glob("store/resume/*"))
