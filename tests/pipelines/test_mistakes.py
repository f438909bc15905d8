"""A mistake stops the command before any training, with one line that names it."""

import pytest
from commands import SMOKE, Home, having

from roadworks.errors import UsageError
from roadworks_pipelines.cli.compose import amend_config, compose_config
from roadworks_pipelines.cli.launching import check_inputs
from roadworks_pipelines.recipes import build_graph


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["postrain.lr=1"], "no setting postrain.lr. Did you mean posttrain.lr?"),
        (["+posttrain.rate=1"], "posttrain.rate: Extra inputs"),
        (["posttrain.lr=fast"], "posttrain.lr: Input should be a valid number"),
        (["posttrain.lr=-1"], "posttrain.lr: Input should be greater than 0"),
        (["posttrain.lr=nan"], "posttrain.lr: Input should be a finite number"),
        (["posttrain.lr=true"], "posttrain: lr should be a number"),
        (["profile=huge"], "no profile named huge. Choose from: demo, full"),
        (["benchmarks=[open-lop]"], "no benchmarks named open-lop"),
        (["seeds=0,1"], "Write a list as [a,b]"),
        (["seeds=[1,1]"], "seeds: each may be named only once"),
        (["seeds=[]"], "seeds: "),
        (["smoke"], "Write KEY=VALUE"),
        (["data=logs"], "data.root needs a value"),
        (["data.root=logs"], "Add data=logs"),
        (["data=logs", "data.root=/no/such/földer (1)"], "/no/such/földer (1) does not exist"),
        (["data.sources.generated.eval=[generated_tset]"], "generated_tset"),
        (["data.missing_camera=draw"], "data.missing_camera: Input should be 'skip' or 'render'"),
        (["posttrain.frozen_modules=[encodr]"], "posttrain.frozen_modules names encodr"),
        (["pretrain.frozen_modules=[planner]"], "pretrain.frozen_modules names planner"),
        (["+midtrain.loss_weights.waypoint=2"], "midtrain.loss_weights names waypoint"),
        (["labels.waypoints=4"], "horizon_s is longer than a plan"),
        (["model.planner.heads=5"], "multiple of heads"),
        (["+benchmarks.x={kind:plugin,target:'no.where:X'}"], "no module named no.where"),
    ],
)
def test_a_bad_config_is_named(overrides, message):
    with pytest.raises(UsageError) as refusal:  # noqa: PT012
        config = compose_config(overrides)
        check_inputs(config, build_graph(config))
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_an_empty_split_stops_the_command_at_once(tmp_path):
    (tmp_path / "logs/town_train/a").mkdir(parents=True)
    (tmp_path / "logs/town_train/a/sync.arrow").touch()
    (tmp_path / "logs/town_val").mkdir()
    home = Home(tmp_path / "home")
    done = home.call("run", "data=logs", f"data.root={tmp_path}", status=2)
    [line] = done.stderr.splitlines()
    assert "no logs in a split named '*_val'" in line
    assert not home.path.exists()


def test_an_unknown_backbone_is_refused_before_training(home):
    outcome = home.json("run", *SMOKE, "model.encoder.backbone.name=resnet43", status=2)
    [failed] = [step for step in outcome["steps"] if step["status"] == "failed"]
    assert "resnet43" in failed["error"]
    assert "pretrain" in having(outcome, "skipped")
    assert "Traceback" not in home.call("logs", "latest", failed["name"]).stdout


def test_an_unknown_run_or_step_is_named(home):
    assert "no run yesterday" in home.call("status", "yesterday", status=2).stderr
    assert "no step train" in home.call("rerun", "latest", "train", status=2).stderr


def test_a_recorded_config_follows_its_data_to_a_new_place():
    recorded = compose_config(["data=published"]).model_dump(mode="json")
    assert amend_config(recorded, []).model_dump(mode="json") == recorded
    moved = amend_config(recorded, ["data.root=/moved"]).data.sources
    assert moved["nuplan"].root == "/moved/nuplan/123D"
    assert moved["physical-ai"].exclude_file == "/moved/nurec/clips.txt"
