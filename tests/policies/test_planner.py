import math
from dataclasses import replace

import drives
import networks
import numpy as np
import pytest
import torch

from roadworks.cache.labels import Labeller
from roadworks.policies.batch import Inputs
from roadworks.policies.outputs import Actions, Poses, pose_loss
from roadworks.policies.transfuser.config import NavigationConfig
from roadworks.policies.transfuser.context import NavigationTokens
from roadworks.sim.world.scenes import generate_drive

DISTANCES_M = (40.0, 60.0, 80.0)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("drive", "error_m"),
    [
        (drives.drive(8, speed=0), 1e-3),
        (drives.drive(8, speed=30, curvature=-0.002), 0.02),
        (drives.drive(8, speed=15, acceleration=-1.5, curvature=0.01), 0.02),
        (drives.drive(8, speed=3, curvature=0.1), 0.02),
        (generate_drive(0, "test", 3), 0.5),
    ],
    ids=["standing", "motorway", "braking in a bend", "slow turn", "generated junction"],
)
def test_actions_roll_out_to_the_logged_waypoints(batch, drive, error_m):
    labels = Labeller(replace(drive, road=None), drives.config("profile=full").labels).motion(
        np.ones(1)
    )
    speed = torch.tensor([drive.speed_at(1.0)])
    logged = {name: torch.tensor(array).float() for name, array in labels.items()}
    batch, actions = (
        batch._replace(inputs=Inputs(None, speed, None, None), **logged),
        Actions(64, 0.1),
    )

    values = actions.encode(batch)[:, None]
    poses, _ = actions.rollout(values, speed)
    assert np.abs(poses[0, 0].numpy() - labels["waypoints"]).max() < error_m
    assert actions.loss(values, batch) < error_m


def test_accelerations_are_bounded_softly():
    wanted = torch.tensor([-1e4, -9, -4.5, 3, 6, 1e4])
    values = torch.stack([wanted / 0.68, torch.zeros(6)], dim=-1)[None, None]
    _, accelerations = Actions(6, 0.1).rollout(values, torch.ones(1))
    assert accelerations.flatten().tolist() == pytest.approx([-9, -6.75, -4.5, 3, 4.5, 6], abs=0.01)


def test_poses_are_standardised_by_what_is_known(batch):
    poses = Poses("waypoints", 8)
    poses.calibrate(batch.waypoints)
    values, known = poses.encode(batch), batch.waypoints.isfinite()

    torch.testing.assert_close(values[:3, -1, 0].mean(), torch.tensor(0.0))
    torch.testing.assert_close(values[:3, -1, 0].std(correction=0), torch.tensor(1.0))
    torch.testing.assert_close(poses.decode(values)[known], batch.waypoints[known])


def test_a_whole_turn_off_is_an_error():
    poses = torch.tensor([1.0, -3.0, 2 * math.pi]).expand(1, 1, 1, 3)
    assert pose_loss(poses, torch.zeros(1, 1, 3)).item() == pytest.approx(2 + 2 * math.pi)


@pytest.mark.parametrize("output", [Poses("waypoints", 8), Actions(8, 0.5)], ids=type)
def test_an_unknown_future_gives_no_gradient(batch, output):
    values = torch.randn(4, 2, 8, output.channels, requires_grad=True)
    output.loss(values, batch).backward()

    assert values.grad.isfinite().all()
    assert values.grad[3].abs().sum(dim=(0, 2)).bool().tolist() == [True] * 2 + [False] * 6


def test_who_reads_whom():
    planner = networks.shaken(networks.network("model.planner.layers=2").planner).eval()
    shapes = {"path": (4, 3), "waypoints": (8, 3), "actions": (8, 2)}
    values = {name: torch.randn(2, 2, *shape, requires_grad=True) for name, shape in shapes.items()}
    sources, constant = planner._read(torch.randn(2, 5, 32)), planner._constant_queries()
    velocities = planner._velocity(values, torch.rand(2, 2, 1, 1), sources, constant)

    reads = {}
    for name, velocity in velocities.items():
        slopes = torch.autograd.grad(velocity[0, 0].sum(), [*values.values()], retain_graph=True)
        reads[name] = {source for source, slope in zip(values, slopes, strict=True) if slope.any()}
        assert not any(slope[1].any() or slope[:, 1].any() for slope in slopes)  # nor other draws
    assert reads == {
        "path": {"path"},
        "waypoints": {"path", "waypoints"},
        "actions": {"path", "waypoints", "actions"},
    }


@pytest.mark.parametrize(
    "option", ["samples=1", "method=regression", "flow_loss=velocity_mse", "temperature=1"]
)
def test_the_right_velocity_has_no_loss_and_is_sampled_to_the_labels(batch, monkeypatch, option):
    planner, context = networks.network(f"model.planner.{option}").planner, torch.zeros(4, 1, 32)
    planner.calibrate([batch])
    clean = {name: q.output.encode(batch)[:, None] for name, q in planner.queries.items()}

    def straight_there(values, time, *_):
        return {name: (clean[name] - value) / (1 - time) for name, value in values.items()}

    monkeypatch.setattr(planner, "_velocity", straight_there)
    assert max(planner.losses(context, batch).values()) < 0.02
    torch.testing.assert_close(
        planner.sample(context, batch.inputs)["path"], batch.path, atol=1e-4, rtol=0
    )


def test_sampling_draws_no_random_numbers(batch):
    network = networks.shaken(networks.network()).eval()
    state = torch.get_rng_state()
    assert torch.equal(network.plan(batch.inputs), network.plan(batch.inputs))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("model", "name", "matters"),
    [
        (lambda model: model, "speed", True),
        (lambda model: model, "target_points", True),
        (lambda model: model.without_navigation(), "target_points", False),
    ],
)
def test_which_inputs_shape_the_plan(batch, model, name, matters):
    network = networks.shaken(networks.network(model=model)).eval()
    changed = batch.inputs._replace(**{name: getattr(batch.inputs, name) + 5})
    assert torch.equal(network.plan(changed), network.plan(batch.inputs)) != matters


@pytest.mark.parametrize(
    ("override", "name", "matters"),
    [
        ("model.ego.history_s=[]", "history", False),
        ("model.ego.history_s=[0.1,0.5]", "history", True),
        ("model.ego.speed_dropout=0.5", "speed", True),
        ("model.ego.speed_dropout=1", "speed", False),
    ],
)
def test_what_the_planner_is_told_of_the_ego(batch, override, name, matters):
    network = networks.shaken(networks.network(override)).eval()
    changed = batch.inputs._replace(**{name: getattr(batch.inputs, name) + 5})
    assert torch.equal(network.plan(changed), network.plan(batch.inputs)) != matters


def test_training_hides_the_speed_in_the_configured_share(batch):
    ego = networks.network("model.ego.speed_dropout=0.25").scene.ego
    inputs = batch.inputs._replace(speed=torch.full((10_000,), 9.0))
    hidden = (ego.train()(inputs) == ego.embedding).all(dim=2)
    assert hidden.float().mean().item() == pytest.approx(0.25, abs=0.02)


def test_the_mean_of_many_plans_is_nearer_to_the_plan_from_zero_noise(batch):
    def plan(temperature, samples):
        options = f"model.planner.temperature={temperature}", f"model.planner.samples={samples}"
        return networks.network(*options).eval().plan(batch.inputs)

    one, many = ((plan(0.2, samples) - plan(0, 1)).abs().mean() for samples in (1, 64))
    assert 0 < many < one / 4


@pytest.mark.parametrize("share", [0, 0.125, 0.75, 0.95, 1])
def test_training_hides_all_target_points_in_the_configured_share(share):
    config = NavigationConfig(scale_m=50, centred=False, share_without=share)
    tokens = networks.shaken(NavigationTokens(config, DISTANCES_M, 4))
    points = 50 * torch.rand(20_000, 3, 2)
    absent = tokens.eval()(points * math.nan)

    assert not (tokens(points) == absent).all(dim=2).any()
    hidden = (tokens.train()(points) == absent).all(dim=2)
    assert hidden.all(dim=1).float().mean().item() == pytest.approx(share, abs=0.01)
    assert hidden.float().mean().item() == pytest.approx(share ** (1 / 3), abs=0.01)
