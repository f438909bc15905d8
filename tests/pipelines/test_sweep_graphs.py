"""Sweeps as configs and graphs, with nothing run."""

import re
from pathlib import Path

import pytest

from roadworks.errors import UsageError
from roadworks_pipelines.cli.compose import amend_config, compose_config
from roadworks_pipelines.recipes import build_graph
from roadworks_pipelines.recipes.variants import members

CONFIGS = Path(__file__).parents[2] / "configs"
SHIPPED = sorted(file.stem for file in (CONFIGS / "sweep").iterdir())


@pytest.fixture
def sweep(tmp_path):
    def compose(text, *overrides):
        (tmp_path / "mine.yaml").write_text(text)
        return compose_config([f"sweep={tmp_path}/mine.yaml", *overrides])

    return compose


@pytest.mark.parametrize("profile", ["small", "full"])
@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_sweep_composes_with_names_that_kubernetes_takes(name, profile):
    recipe = [f"recipe={name}"] if (CONFIGS / f"recipe/{name}.yaml").exists() else []
    graph = build_graph(compose_config([*recipe, f"sweep={name}", f"profile={profile}"]))
    assert len(graph.variants) > 2
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", step) for step in graph.steps)


def test_the_main_ablations_train_only_what_they_change():
    steps = build_graph(compose_config(["sweep=ablations", "profile=small"])).steps
    assert [name for name, step in steps.items() if step.component == "train"] == [
        *("pretrain", "midtrain", "posttrain"),
        "two-stages-planning",
        *("dropout-75-posttrain", "no-dropout-posttrain"),
        "regression-midtrain",
        *("no-past-frame-pretrain", "no-past-frame-midtrain"),
    ]


def test_two_stages_take_as_many_steps_as_three_with_nothing_frozen():
    three = compose_config([])
    two = build_graph(compose_config(["two_stages=true"])).steps["planning"].config
    assert two.stage.max_steps == three.midtrain.max_steps + three.posttrain.max_steps
    assert (two.stage.frozen_modules, two.model, two.start_from) == ((), three.model, "pretrain")


@pytest.mark.parametrize(
    "overrides",
    [
        ["posttrain=null"],
        ["benchmarks=[sim-pdms]", "~midtrain.loss_weights.path"],
        ["profile=full", "data=logs", "data.root=/lögs"],
    ],
)
def test_a_recorded_variant_has_the_config_that_it_has_alone(sweep, overrides):
    lines = "".join(f"\n  - {override}" for override in overrides)
    recorded = sweep(f"other:{lines}", "seeds=[4]").model_dump(mode="json")
    assert members(amend_config(recorded, []))["other"] == compose_config(["seeds=[4]", *overrides])


def test_a_later_override_reaches_every_variant_that_does_not_set_it(sweep):
    recorded = sweep("slow: [posttrain.lr=1e-5]\nlong: [posttrain.passes=99]")
    amended = amend_config(recorded.model_dump(mode="json"), ["posttrain.lr=0.5"])
    rates = {name: config.posttrain.lr for name, config in members(amended).items()}
    assert rates == {"baseline": 0.5, "slow": 1e-5, "long": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no variants"),
        ("- seeds=[1]", "names no variants"),
        ("a: [seeds=[1]]", "Cannot read"),
        ("a: [device=cpu]\na: [device=cuda]", "duplicate key a"),
        ("My run: [device=cpu]", "'My run' cannot name a variant"),
        ("baseline: [device=cpu]", "'baseline' cannot name a variant"),
        ("a: []", "a.overrides: "),
        ("a: {posttrain.lr: 1}", "a must be a list of overrides"),
        ("a: posttrain.lr=1", "a must be a list of overrides"),
        ("a: {overrides: [device=cpu], against: a}", "a.against must be one of: baseline."),
        ("a: [postrain.lr=1]", "Variant a: There is no setting postrain.lr"),
        ("a: [+midtrain.loss_weights.x=1]", "Variant a: midtrain.loss_weights names x"),
        ("a: [store.uri=/elsewhere]", "Variant a: store is the same for a whole sweep"),
        ("a: [promote.enabled=true]", "Variant a: A sweep promotes nothing"),
        ("a: [sweep=ablations]", "cannot be a sweep"),
        (f"{'a' * 30}: [posttrain.lr=1]", "longer than 50 characters"),
    ],
)
def test_a_bad_sweep_is_named(sweep, text, message):
    with pytest.raises(UsageError) as refusal:
        build_graph(sweep(text))
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)
