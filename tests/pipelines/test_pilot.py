"""`recipe=pilot` as a pipeline."""

import json
import shutil
from pathlib import Path

import pytest
from commands import SMOKE, Home, having

from roadworks.errors import UsageError
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.recipes import build_graph

SCORING = "benchmarks=[sim-closed-loop]", "controls=[]", "promote.enabled=true"
COMMAND = "recipe=pilot", *SMOKE, "seeds=[0,1]", *SCORING


@pytest.fixture(scope="module")
def ran(smoke_run, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("pilot"))
    shutil.copytree(smoke_run[0].path / "store", home.path / "store")
    return home, home.json("run", *COMMAND, "benchmarks.sim-closed-loop.videos=0")


def output(outcome, step):
    [folder] = [Path(one["uri"]) for one in outcome["steps"] if one["name"] == step]
    return folder


def test_it_runs_and_another_planner_would_reuse_the_backbone(ran):
    home, outcome = ran
    assert {"pretrain", "base", "preference", "recovery", "report"} <= set(having(outcome, "ran"))
    assert {score["policy"]: score["scenes"] for score in outcome["scores"]}["base"] == 4

    plan = home.json("plan", *COMMAND, "model.planner.layers=2", "model.vlm.layer=3")["steps"]
    reused = {step["name"]: step["reused"] for step in plan}
    assert reused["pretrain"]
    assert not reused["base"]


@pytest.mark.parametrize(("stage", "kind"), [("preference", "pairs"), ("recovery", "recoveries")])
def test_each_seed_learns_from_its_own_mistakes_on_training_scenes_only(ran, stage, kind):
    _, outcome = ran
    mined = output(outcome, f"mine-{kind}-0")
    stores = json.loads((mined / "manifest.json").read_text())["parts"]
    for seed in ("seed-0", "seed-1"):
        found = json.loads((mined / f"{seed}.json").read_text())
        assert found["scenes"] == 6
        assert {scene.partition("/")[0] for scene in found["samples"]} == {"generated_train"}
        checkpoint = Path(outcome["checkpoints"][f"{stage}/{seed}"])
        inputs = json.loads((checkpoint / "manifest.json").read_text())["inputs"]
        assert inputs.keys() == {"cache", "start", f"{seed}/00000"}
        assert inputs[f"{seed}/00000"] == stores[f"{seed}/00000"]
    assert stores["seed-0/00000"]["digest"] != stores["seed-1/00000"]["digest"]


def test_the_challenger_is_chosen_on_the_validation_scenes(ran):
    contest = json.loads((output(ran[1], "contest") / "contest.json").read_text())
    scores = json.loads((output(ran[1], "tune") / "panel.json").read_text())["scores"]
    assert "on 2 tuning scenes" in contest["why_this_seed"]  # and not on the 4 that are reported
    assert scores[str(contest["seed"])] == max(scores.values())


def test_the_sweep_shares_each_stage_and_mines_nothing_for_its_control():
    steps = build_graph(compose_config(["recipe=pilot", "sweep=pilot"])).steps
    stages = [name for name, step in steps.items() if step.component == "train"]
    assert stages[:5] == ["pretrain", "midtrain", "base", "preference", "recovery"]
    assert stages[5:] == ["unmined-preference", "unmined-recovery"]
    assert sum(step.component == "mine" for step in steps.values()) == 4


def test_a_vision_language_model_is_frozen_in_every_stage():
    steps = build_graph(compose_config(["recipe=pilot", "profile=full"])).steps.values()
    stages = [step.config.stage for step in steps if step.component == "train"]
    assert len(stages) >= 2
    assert all("encoder" in stage.frozen_modules for stage in stages)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.backbone=qwen", "'transfuser' or 'vlm'"),
        ("model.planner.poses_per_token=7", "must divide labels.waypoints"),
        ("model.planner.command_point=17", "beyond the route's 16 points"),
        ("model.heads.cell_m=5", "must divide the sides"),
        ("recovery.mined_share=1", "recovery.mined_share: Input should be less than 1"),
        ("mining.pairs.every_s=0.01", "mining.pairs.every_s"),
        ("mining.simulator.kind=open-loop", "'sim-closed-loop', 'sim-reprojected'"),
        ("base.frozen_modules=[backbone]", "base.frozen_modules names backbone"),
    ],
)
def test_a_bad_config_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        build_graph(compose_config(["recipe=pilot", override]))
