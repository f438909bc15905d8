import json
from itertools import pairwise
from pathlib import Path

import drives
import pytest
import safetensors.numpy
from commands import SMOKE, having

from roadworks.errors import UsageError
from roadworks_pipelines.recipes import build_graph


def graph(*overrides):
    return build_graph(drives.config("recipe=vital", *overrides))


def stages(*overrides):
    steps = graph(*overrides).steps
    return {name: step.config.stage for name, step in steps.items() if step.component == "train"}


def test_only_vital_itself_reads_future_frames_and_has_an_actor():
    def frames(target):
        found = stages(f"model.action_target={target}")
        return {name: stage.future_frames for name, stage in found.items()}

    assert frames("vital") == {"tokenizer": 4, "basis": 4, "planner": 4, "actor": 0}
    assert frames("autoencoder") == {"tokenizer": 0, "basis": 0, "planner": 0}
    assert frames("raw") == {"planner": 0}


def test_the_controls_get_the_same_budget_and_more_steps_retrain_nothing():
    steps = graph("profile=small", "sweep=vital").steps
    planners = [step.config for name, step in steps.items() if name.endswith("planner")]
    assert [one.model.action_target for one in planners] == ["vital", "autoencoder", "raw"]
    budgets = {(one.stage.max_steps, one.stage.batch_size, one.model.planner) for one in planners}
    assert len(budgets) == 1
    assert {step.component for name, step in steps.items() if name.startswith("ten-steps")} == {
        "evaluate",
        "report",
    }


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("labels.waypoints=50", "must span 4 s"),
        ("labels={waypoints:20,waypoint_step_s:0.2}", "must divide 0.5 s"),
        ("labels.future_s=[1,2,3]", "labels.future_s must be"),
        ("labels.future_s=[]", "labels.future_s must be"),
        ("model.residual_size=31", "more than a second's 30 values"),
        ("model.actor=null", "needs model.actor"),
        ("+planner.loss_weights.reward=1", "Choose from: flow, waypoints"),
        ("driver.veto=true", "cannot"),
    ],
)
def test_a_bad_config_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        graph(override)


def test_a_run_records_its_errors_and_marks_only_the_actor(home):
    outcome = home.json("run", "recipe=vital", *SMOKE, "benchmarks=[sim-pdms]", "controls=[]")
    assert {"tokenizer", "basis", "planner", "hard-scenes", "actor"} <= set(having(outcome, "ran"))
    assert [score["policy"] for score in outcome["scores"]] == ["planner", "actor"]

    folders = {
        stage: Path(outcome["checkpoints"][f"{stage}/seed-0"])
        for stage in ("tokenizer", "basis", "planner", "actor")
    }
    errors = json.loads((folders["basis"] / "curves.json").read_text())["seeds"]["0"]
    assert 0 < errors["val/with_residual_ade_mm"]["0"] < errors["val/tokens_ade_mm"]["0"] / 20
    assert "with residual ade mm" in Path(outcome["report"]).read_text()

    weights = [safetensors.numpy.load_file(one / "model.safetensors") for one in folders.values()]
    for earlier, later in pairwise(weights):  # each stage leaves alone what it starts from
        assert all((later[name] == values).all() for name, values in earlier.items())
    assert weights[-1]["actor.mlp.4.weight"].any()

    marks = [json.loads((one / "config.json").read_text()) for one in folders.values()]
    assert [one["trained_on_metric_of"] for one in marks] == [[], [], [], ["sim-pdms"]]
    [board] = home.json("leaderboard", outcome["run"])["boards"]
    assert [one["group"] for one in board["standings"]] == ["trained on the metric"]
    assert board["standings"][0]["side"]["training_s"] > 0
