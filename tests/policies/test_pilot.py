"""What Pilot's planner reads, and what it draws."""

import drives
import networks
import numpy as np
import pytest
import torch

from roadworks.policies.batch import Batch, Inputs
from roadworks.policies.ego import Command
from roadworks.policies.pilot.planner import Planner
from roadworks.scene.config import HISTORY_AGES_S

TURNS = {Command.LEFT: 0.02, Command.STRAIGHT: 0.0, Command.RIGHT: -0.02}  # 1/m
SPEED = 8.0


def untrained(*overrides):
    return networks.network("recipe=pilot", *overrides, model=lambda model: model.policy())


def turning(curvatures, accelerations):
    """Samples that differ in their route, and in how they will speed up, which nothing shows."""
    times_s, count = drives.times(5, 0.1)[1:], len(curvatures)
    route_m = np.array(drives.config("recipe=pilot").observation.target_distances_m)
    curvatures = np.array(curvatures)[:, None]
    driven_m = SPEED * times_s + np.array(accelerations)[:, None] * times_s**2 / 2
    history = drives.arc(-SPEED * np.tile(HISTORY_AGES_S, (count, 1)))
    route, history, waypoints = (
        torch.tensor(poses).float()
        for poses in (drives.arc(route_m, curvatures), history, drives.arc(driven_m, curvatures))
    )
    speed, encoded = torch.full((count,), SPEED), torch.zeros(count, 1, 48)
    inputs = Inputs(torch.empty(count, 0), speed, route[..., :2], history, encoded)
    return Batch(inputs, waypoints, *[None] * 6)


@pytest.fixture(scope="module")
def trained():
    """At each turn it has seen the ego both brake and speed up."""
    network = untrained(
        "model.planner={euler_steps:10,temperature:1,history_dropout:1}",
        "model.planner={flow_time_power:2,flow_loss:mse,noise_draws:4}",
    )
    batch = turning(list(TURNS.values()) * 8, [-1, 1] * 12)
    network.calibrate([batch])
    network.requires_grad_(False).planner.requires_grad_(True)
    optimiser = torch.optim.Adam(network.planner.parameters(), 1e-2, fused=True)
    for _ in range(300):
        optimiser.zero_grad()
        network.losses(batch)["waypoints"].backward()
        optimiser.step()
    return network.eval().requires_grad_(False)


def test_the_plan_follows_the_route(trained):
    left, straight, right = trained.plan(turning(list(TURNS.values()), [0] * 3).inputs)[:, -1, 1]
    assert left > 5 > straight > -5 > right


def test_alternatives_come_from_other_noise_and_other_commands(trained):
    [ends] = trained.alternatives(turning([TURNS[Command.LEFT]], [0]).inputs, 16)[:, :, -1]
    own = ends.unflatten(0, (4, 4))[:, :2].flatten(0, 1)
    assert (own[:, 1] > 5).all()
    assert own[:, 0].max() - own[:, 0].min() > 10
    assert (ends[2::4, 1].abs() < 5).all()
    assert (ends[3::4, 1] < -5).all()


def test_without_a_route_alternatives_try_every_command(trained):
    inputs = turning([0], [0]).inputs
    inputs = inputs._replace(target_points=inputs.target_points * torch.nan)
    right, straight, left = trained.alternatives(inputs, 3)[0, :, -1, 1].sort().values
    assert left > 5 > straight > -5 > right


def test_an_alternative_depends_on_its_observation_and_its_number_alone(trained):
    inputs = turning([0.02, -0.02], [0, 0]).inputs._replace(speed=torch.tensor([7.0, 9.0]))
    alone = trained.alternatives(inputs.map(lambda tensor: tensor[1:]), 3)
    torch.testing.assert_close(alone, trained.alternatives(inputs, 8)[1:, :3], atol=1e-3, rtol=0)
    assert not torch.allclose(alone[0, 0], trained.plan(inputs)[1], atol=1e-3)


def test_the_flow_error_is_lower_for_a_plan_like_those_it_learnt(trained):
    batch = turning(list(TURNS.values()), [1] * 3)
    draws = trained.flow_draws(batch)
    learnt = trained.flow_error(batch.inputs, batch.waypoints[:, None], *draws)
    other = trained.flow_error(batch.inputs, batch.waypoints.roll(1, 0)[:, None], *draws)

    assert learnt.shape == draws[1].shape
    assert (learnt.mean(dim=1) < other.mean(dim=1)).all()


def test_the_flow_error_repeats_in_training_and_passes_over_unknown_poses():
    network, batch = networks.shaken(untrained()), turning([0.02] * 16, [1] * 16)
    waypoints, draws = batch.waypoints[:, None].clone(), network.flow_draws(batch)
    waypoints[0], waypoints[1, :, 10:] = torch.nan, torch.nan
    first, second = (network.flow_error(batch.inputs, waypoints, *draws) for _ in range(2))

    assert torch.equal(first, second)
    assert (first[0] == 0).all()
    assert (first[1:] > 0).all()


@pytest.mark.parametrize(("dropout", "read"), [(0.5, True), (1, False)])
def test_the_history_is_read_unless_it_is_always_dropped(dropout, read):
    overrides = f"model.planner={{history_dropout:{dropout},temperature:0}}"
    network, inputs = networks.shaken(untrained(overrides)).eval(), turning([0], [0]).inputs
    slowing = inputs._replace(history=inputs.history * 1.2)
    assert torch.equal(network.plan(inputs), network.plan(slowing)) != read


def test_at_full_size_it_has_a_token_for_each_pose_and_about_the_published_billion_weights():
    run = drives.config("recipe=pilot", "profile=full")
    with torch.device("meta"):
        planner = Planner(run.model.planner, 2560, run.observation, run.labels)
    assert len(planner.query_embedding) == 50
    assert sum(weight.numel() for weight in planner.parameters()) == pytest.approx(1.04e9, rel=0.1)
