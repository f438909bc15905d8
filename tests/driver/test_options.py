"""The selector, and `driver.*` from the config to the network."""

import drives
import networks
import numpy as np
import pytest
import torch

from roadworks.driver.config import DriverConfig
from roadworks.driver.neural import NeuralDriver, as_inputs
from roadworks.driver.selector import selected, strays
from roadworks.errors import UsageError
from roadworks.policies.checkpoint import save_checkpoint
from roadworks.policies.config import Provenance
from roadworks.scene.driving import Frame, Plan, Situation
from roadworks.scene.geometry import Polyline, to_world
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.recipes import build_graph

SELECTOR = DriverConfig(selector=True, selection={"horizon_s": 3, "stray_cost": 10})
TIMES_S, NOTHING = drives.times(4, 0.5)[1:], np.full((1, 7), np.nan)


def arc_plan(speed, curvature=0.0):
    return Plan(TIMES_S, drives.arc(speed * TIMES_S, curvature))


def on_route(curvature=0.0, pose=(0.0, 0.0, 0.0), speed=5.0, from_m=-20, to_m=200, grey=0):
    route = to_world(drives.arc(np.arange(from_m, to_m), curvature), np.array(pose))[:, :2]
    frames = [Frame(0.0, np.full((8, 8, 3), grey, np.uint8))]
    return Situation(0.0, np.array(pose), speed, Polyline(route), -from_m, frames)


def parked(x, y):
    return np.array([[x, y, 0, 4, 2, 0, 0]], float)


@pytest.fixture(scope="module")
def network():
    return networks.shaken(networks.network())


def test_a_plan_strays_from_half_a_metre_wherever_the_route_lies():
    rng = np.random.default_rng(0)
    for _ in range(100):
        curvature, aside_m = rng.uniform(-0.08, 0.08), rng.choice([-0.6, -0.4, 0.4, 0.6])
        plan = arc_plan(rng.uniform(2, 8), curvature)
        plan.poses[3] = to_world(np.array([0, aside_m, 0]), plan.poses[3])
        now = on_route(curvature, rng.uniform(-50, 50, 3))  # the tightest make several laps
        assert strays(plan, now, SELECTOR.selection) == (abs(aside_m) > 0.5)


@pytest.mark.parametrize(("from_m", "to_m"), [(0, 1), (0, 10), (40, 80)])
def test_where_there_is_no_route_nothing_strays(from_m, to_m):
    assert not strays(arc_plan(8), on_route(from_m=from_m, to_m=to_m), SELECTOR.selection)


def test_it_keeps_the_plan_with_most_progress_that_has_no_conflict():
    astray, slow, brisk, rash = arc_plan(5, 0.02), arc_plan(2), arc_plan(5), arc_plan(8)
    others = [slow, rash, arc_plan(9, -0.02), brisk]
    assert selected(astray, others, on_route(), NOTHING, SELECTOR) is rash
    assert selected(astray, others, on_route(), parked(25, 0), SELECTOR) is brisk
    assert selected(brisk, [astray, arc_plan(5)], on_route(), NOTHING, SELECTOR) is brisk


def test_it_keeps_the_original_if_all_conflict():
    rng = np.random.default_rng(0)
    for _ in range(30):
        plan, *others = (arc_plan(*rng.uniform([4, -0.02], [9, 0.02])) for _ in range(9))
        assert selected(plan, others, on_route(), parked(9, 0), SELECTOR) is plan
        assert (
            selected(plan, [*others, arc_plan(0)], on_route(), parked(9, 0), SELECTOR) is not plan
        )


def test_a_plan_on_its_route_is_untouched_and_costs_nothing(network, monkeypatch):
    situations = [on_route(speed=speed) for speed in (3.0, 9.0)]
    lenient = DriverConfig(selector=True, selection={"stray_m": 100})
    driver = NeuralDriver(network, "cpu", lenient)
    for method in ("alternatives", "detect"):
        monkeypatch.setattr(network, method, lambda *_, **__: pytest.fail("asked"))
    plain = NeuralDriver(network, "cpu").plan(situations)
    for plan, same in zip(driver.plan(situations), plain, strict=True):
        assert np.array_equal(plan.poses, same.poses)


def test_with_both_an_image_is_encoded_once_and_each_situation_gets_its_own_plan():
    network = networks.shaken(networks.network())
    torch.nn.init.constant_(network.boxes.heat[-1].bias, -20)  # or it sees obstacles everywhere
    situations = [on_route(speed=2.0 + row, grey=30 * row) for row in range(8)]
    eager = {"stray_m": 1e-3, "stray_cost": 0}
    situations[1] = on_route(from_m=0, to_m=1)
    driver = NeuralDriver(
        network,
        "cpu",
        DriverConfig(selector=True, veto=True, selection=eager),
    )
    encoded = []
    with network.encoder.register_forward_hook(lambda _, __, tokens: encoded.append(len(tokens))):
        plans = driver.plan(situations)
    assert encoded == [8]
    assert [plan.before_veto is not None for plan in plans] == [True] * 6 + [False] * 2

    plain = NeuralDriver(network, "cpu").plan(situations)
    kept = [
        np.allclose((a.before_veto or a).poses, b.poses) for a, b in zip(plans, plain, strict=True)
    ]
    assert kept[1]
    assert not all(kept)
    for now, plan in zip(situations, plans, strict=True):
        assert driver.plan([now])[0].poses == pytest.approx(plan.poses, abs=1e-4)


def test_transfuser_detects_what_it_predicts_and_draws_plans_that_differ(network):
    seen = NeuralDriver(network, "cpu").observe(on_route())
    inputs = as_inputs([seen])
    with torch.no_grad():
        torch.testing.assert_close(
            network.detect(inputs), network.predict(inputs).boxes, equal_nan=True
        )
        others = network.alternatives(inputs, 10)
    assert others.shape == (1, 10, len(TIMES_S), 3)
    assert torch.pdist(others[0].flatten(1)).min() > 0.01


def test_a_network_that_only_detects_takes_the_veto_and_refuses_the_selector():
    network = networks.network(model=lambda _: networks.WARY)
    assert NeuralDriver(network, "cpu", DriverConfig(veto=True)).plan([on_route()])[0].before_veto
    with pytest.raises(UsageError, match="selector needs a network that can draw other plans"):
        NeuralDriver(network, "cpu", SELECTOR)
    with pytest.raises(UsageError, match="veto needs a network that can detect obstacles"):
        NeuralDriver(
            networks.network(model=lambda _: networks.PLUGIN), "cpu", DriverConfig(veto=True)
        )


@pytest.mark.parametrize("sampling", [{"euler_steps": 5}, {"temperature": 0.5, "samples": 3}])
def test_the_drivers_sampling_is_that_of_a_network_trained_with_it(network, sampling, tmp_path):
    trained = networks.network(*(f"model.planner.{key}={value}" for key, value in sampling.items()))
    trained.load_state_dict(network.state_dict())
    about = Provenance(network=network.spec, seed=0, stage={}, steps=0, trained_on=())
    save_checkpoint(network, about, tmp_path)
    loaded = NeuralDriver.load(tmp_path, "cpu", DriverConfig(**sampling))
    drivers = loaded, NeuralDriver(trained, "cpu"), NeuralDriver(network, "cpu")
    changed, wanted, usual = (driver.plan([on_route()])[0].poses for driver in drivers)
    assert np.array_equal(changed, wanted)
    assert not np.allclose(changed, usual)
    with pytest.raises(UsageError, match="built with its sampling"):
        NeuralDriver(network, "cpu", DriverConfig(**sampling))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.planner.method=regression driver.selector=true", "can draw other plans"),
        ("driver.samples=4", "need a temperature above 0"),
        ("recipe=plugin model.target=plugins.wary:Wary driver.euler_steps=2", "has none"),
        ("driver.braking.caps=[]", "driver.braking.caps"),
    ],
)
def test_what_a_network_cannot_do_is_refused_before_training(overrides, message):
    with pytest.raises(UsageError, match=message):
        build_graph(compose_config(overrides.split()))


def test_a_sweep_over_the_driver_shares_all_training(tmp_path):
    variants = {"veto": "veto=true", "steps": "euler_steps=1", "idle": "braking.horizon_s=3"}
    file = tmp_path / "mine.yaml"
    file.write_text("".join(f"{name}: [driver.{one}]\n" for name, one in variants.items()))
    graph = build_graph(compose_config([f"sweep={file}", "profile=full"]))
    own = {name: set(one.steps.values()) for name, one in graph.variants.items()}
    evaluations = {step for step in own["baseline"] if step.startswith("evaluate-")} | {"report"}
    assert own["idle"] == own["baseline"]
    for name in ("veto", "steps"):
        assert own[name] - own["baseline"] == {f"{name}-{step}" for step in evaluations}
