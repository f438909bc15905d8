"""The guide to bringing a policy, and configs in the user's own folder."""

import re
import shlex
from pathlib import Path

import pytest
from commands import SMOKE, having

from roadworks.errors import UsageError
from roadworks_pipelines.cli.compose import amend_config, compose_config
from roadworks_pipelines.recipes import build_graph

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/own_policy"
GUIDE = (ROOT / "docs/your-own-policy.md").read_text()
HEADER = "# @package _global_\n"


def test_the_guides_commands_train_a_policy_and_compare_it(home):
    home.import_from(EXAMPLE)
    home.env["ROADWORKS_CONFIGS"] = str(EXAMPLE / "configs")
    commands = map(shlex.split, re.findall(r"^roadworks (run .*)$", GUIDE, re.MULTILINE))
    alone, sweep = (home.json(*words, *SMOKE, "benchmarks=[open-loop]") for words in commands)
    assert having(alone, "ran") == ["weights", "train", "evaluate-open-loop", "report"]
    assert {"posttrain", "conv-train"} <= set(having(sweep, "cached"))
    baseline, conv, narrow = sweep["sweep"]["rows"]
    assert conv["score"] == alone["scores"][0]
    assert conv["difference"]["baseline"] == pytest.approx(baseline["score"]["mean"])
    assert narrow["difference"]["mean"] != 0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROADWORKS_CONFIGS", str(own := tmp_path / "Zoë's configs (2)"))

    def write(files):
        for name, text in files.items():
            (own / name).parent.mkdir(parents=True, exist_ok=True)
            (own / name).write_text(text)

    return write


def test_the_guides_recipe_adds_a_stage(folder, tmp_path, monkeypatch):
    files = re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", GUIDE, re.MULTILINE | re.DOTALL)
    folder({name.removeprefix("configs/"): text for name, text in files})
    monkeypatch.syspath_prepend(tmp_path / "Zoë's configs (2)")
    config = compose_config(["recipe=tuned", "train.batch_size=5"])
    recorded = amend_config(config.model_dump(mode="json"), [])
    steps = build_graph(recorded).steps
    assert steps["tune"].inputs == ["index-cache", "train"]
    assert steps["tune"].config.stage.batch_size == 5
    assert steps["tune"].config.stage.lr < steps["train"].config.stage.lr


def test_an_own_profile_keeps_the_numbers_of_the_one_that_it_extends(monkeypatch):
    monkeypatch.setenv("ROADWORKS_CONFIGS", str(EXAMPLE / "configs"))
    quick, demo = compose_config(["profile=quick"]), compose_config([])
    assert (quick.model, quick.world.train_scenes) == (demo.model, 200)


@pytest.mark.parametrize("profile", ["smoke", "demo", "small", "full"])
def test_a_plug_in_shares_the_cache_of_transfuser(profile):
    ours, theirs = (
        build_graph(compose_config([f"profile={profile}", *recipe])).steps["build-cache-0"]
        for recipe in ([], ["recipe=plugin", "model.target=their:Network"])
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("files", "override", "message"),
    [
        ({}, "seeds=[0]", "which is not a folder"),
        ({"profile/demo.yaml": HEADER}, "seeds=[0]", "has a profile/demo.yaml too"),
        ({"profile/a.yaml": "seeds: [1]"}, "profile=a", "must be `# @package _global_`"),
        ({"profile/a.yaml": HEADER + "seeds: [1"}, "profile=a", "profile/a.yaml"),
        ({"recipe/a.yaml": HEADER}, "recipe=a", "add preset/a/demo.yaml"),
        (
            {"recipe/a.yaml": HEADER + "recipe: a", "preset/a/demo.yaml": HEADER},
            "recipe=a",
            "module:Class",
        ),
        ({"sweep/a.yaml": ""}, "sweep=b", "one of: a, ablations"),
        ({"sweep/a.yaml": ""}, "recipe=plugin", "model.target needs a value"),
    ],
)
def test_a_fault_in_an_own_folder_is_named(folder, files, override, message):
    folder(files)
    with pytest.raises(UsageError, match=re.escape(message)):
        compose_config([override])
