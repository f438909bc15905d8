"""`recipe=pilot` as a pipeline."""

import pytest
from commands import SMOKE, having

from roadworks.errors import UsageError
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.recipes import build_graph


def test_it_runs_and_another_planner_would_reuse_the_backbone(home):
    command = "recipe=pilot", *SMOKE, "benchmarks=[sim-closed-loop]", "controls=[]"
    outcome = home.json("run", *command, "benchmarks.sim-closed-loop.videos=0")
    assert {"pretrain", "base", "report"} <= set(having(outcome, "ran"))
    assert {score["policy"]: score["scenes"] for score in outcome["scores"]}["base"] == 4

    plan = home.json("plan", *command, "model.planner.layers=2", "model.vlm.layer=3")["steps"]
    reused = {step["name"]: step["reused"] for step in plan}
    assert reused["pretrain"]
    assert not reused["base"]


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
        ("base.frozen_modules=[backbone]", "base.frozen_modules names backbone"),
    ],
)
def test_a_bad_config_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        build_graph(compose_config(["recipe=pilot", override]))
