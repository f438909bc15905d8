import drives
import networks
import numpy as np
import pytest
import torch

from roadworks.driver.config import DriverConfig
from roadworks.driver.neural import NeuralDriver
from roadworks.errors import UsageError
from roadworks.policies.batch import Inputs
from roadworks.policies.checkpoint import save_checkpoint
from roadworks.policies.config import Provenance
from roadworks.policies.vital.tokenizer import integrated, rates_of
from roadworks.scene.config import HISTORY_AGES_S

TIMES_S = drives.times(4)[1:]


def vital(*overrides, model=lambda configured: configured):
    return networks.network("recipe=vital", *overrides, model=model).eval()


def random_drives(like, count, seed):
    """A batch of arcs at rising or falling speeds, with frames of noise."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    speeds, accelerations, curvatures = rng.uniform([5, -1, -0.02], [12, 1, 0.02], (count, 3)).T
    distances_m = np.outer(speeds, TIMES_S) + np.outer(accelerations, TIMES_S**2 / 2)
    frames = torch.randint(256, (count, 5, 3, 64, 128), dtype=torch.uint8, generator=generator)
    history = np.outer(-speeds, HISTORY_AGES_S)[..., None] * [1, 0, 0]
    motion = (speeds, np.tile([40.0, 0.0], (count, 1, 1)), history)
    return like._replace(
        inputs=Inputs(frames[:, 0], *(torch.tensor(one).float() for one in motion)),
        waypoints=torch.tensor(drives.arc(distances_m, curvatures[:, None])).float(),
        future=frames[:, 1:],
        has_future=torch.ones(count, 4, dtype=torch.bool),
    )


@pytest.fixture(scope="module")
def seen(batch):
    return random_drives(batch, 32, seed=0)


@pytest.fixture(scope="module")
def unseen(batch):
    return random_drives(batch, 8, seed=1)


@pytest.fixture
def policy(seen):
    """With a fitted basis, a planner that reads all its inputs, and an untrained actor."""
    codes, policy = vital(model=lambda model: model.codes_alone()), vital()
    with torch.no_grad():
        codes.fit([seen])
        policy.load_state_dict(codes.state_dict(), strict=False)
        networks.shaken(policy.planner)
        policy.fit([seen])
    return policy


def test_the_full_preset_has_the_published_sizes():
    with torch.device("meta"):
        network = vital("profile=full")
    assert network.basis.mean.shape == (4, 76)
    assert network.basis.components.shape == (30, 12)
    assert network.actor.mlp[0].in_features == 4528
    assert round(sum(weight.numel() for weight in network.actor.parameters()) / 1e6, 2) == 1.23


def test_speeds_and_a_yaw_rate_integrate_to_a_circle():
    rates = torch.tensor([10.0, 0.0, 0.5]).expand(40, 3)
    circle = torch.tensor(drives.arc(10 * TIMES_S, curvature=0.05)).float()
    torch.testing.assert_close(integrated(rates, 0.1), circle, atol=5e-3, rtol=0)
    sliding = rates + torch.tensor([0.0, 1.0, 0.0])
    torch.testing.assert_close(rates_of(integrated(sliding, 0.1), 0.1), sliding, atol=1e-3, rtol=0)


def test_a_token_reads_the_frames_of_its_own_second_and_no_pose(policy, unseen):
    def changed(**labels):
        tokens = (policy.tokenizer.tokens(one)[0] for one in (unseen, unseen._replace(**labels)))
        return torch.ne(*tokens).any(dim=2).all(dim=0).tolist()

    future = unseen.future.clone()
    future[:, 1] = 0  # the frame at 2 s
    assert changed(future=future) == [False, True, True, False]
    assert changed(waypoints=2 * unseen.waypoints) == [False] * 4


def test_a_lost_frame_hides_its_second_and_all_later_ones(policy, unseen):
    has_future = unseen.has_future.clone()
    has_future[0, 1] = False
    codes, known = policy.true_codes(unseen._replace(has_future=has_future))
    assert known[0].tolist() == [True, False, False, False]
    assert known[1:].all()
    assert not codes[0, 1:].any()


@torch.no_grad()
def test_the_residual_makes_unseen_plans_exact_to_a_twentieth(seen, unseen):
    errors = {}
    for size in (1, 12):
        network = vital(f"model.residual_size={size}", model=lambda model: model.codes_alone())
        network.fit([seen])
        errors[size] = network.losses(unseen)
    assert errors[12]["with_residual_ade_mm"] < errors[12]["tokens_ade_mm"] / 20
    assert errors[1]["with_residual_ade_mm"] > 20 * errors[12]["with_residual_ade_mm"]


def test_a_basis_needs_some_whole_future(seen):
    short = seen._replace(has_future=seen.has_future & torch.tensor([True, True, True, False]))
    with pytest.raises(UsageError, match="No training sample has 4 s of future"):
        vital(model=lambda model: model.codes_alone()).fit([short])


@torch.no_grad()
def test_raw_codes_are_the_standardised_poses(seen):
    network = vital("model.action_target=raw", model=lambda model: model.without_actor())
    network.fit([seen])
    codes, _ = network.true_codes(seen._replace(future=None, has_future=None))
    assert codes.shape == (32, 4, 30)
    torch.testing.assert_close(codes[:, -1].std(dim=0, correction=0), torch.ones(30))
    torch.testing.assert_close(network.decoded(codes), seen.waypoints, atol=1e-4, rtol=0)


def test_true_future_frames_cannot_change_a_plan(policy, unseen):
    """Neither directly, nor through what a pass over them leaves behind."""
    networks.shaken(policy.actor)
    before, other = policy.plan(unseen.inputs), unseen._replace(future=255 - unseen.future)
    assert not torch.equal(policy.true_codes(other)[0], policy.true_codes(unseen)[0])
    for weight in policy.tokenizer.source.parameters():  # all that ever reads a future frame
        weight.fill_(torch.nan)
    assert torch.equal(policy.plan(other.inputs), before)
    assert not torch.equal(policy.plan(other.inputs._replace(image=other.future[:, 0])), before)


def test_the_driver_takes_one_step_unless_told_otherwise(policy, unseen, tmp_path):
    provenance = Provenance(network=policy.spec, seed=0, stage={}, steps=1, trained_on=())
    save_checkpoint(policy, provenance, tmp_path)
    plans = {}
    for steps in (None, 10):
        network, calls = (
            NeuralDriver.load(tmp_path, "cpu", DriverConfig(euler_steps=steps)).network,
            [],
        )
        network.planner.layers[0].register_forward_hook(lambda *_, calls=calls: calls.append(1))
        plans[steps] = network.plan(unseen.inputs)
        assert len(calls) == (steps or 1)
    assert not torch.equal(plans[None], plans[10])


def test_an_untrained_actor_returns_the_base_plan_exactly(policy, unseen):
    base = vital(model=lambda model: model.without_actor())
    assert not base.load_state_dict(policy.state_dict(), strict=False).missing_keys
    assert torch.equal(policy.plan(unseen.inputs), base.plan(unseen.inputs))


def trained(policy, batch, reward):
    """What the actor adds to each plan, after learning from `reward` of its tries' changes."""
    actions = torch.randn(len(batch.waypoints), 64, 6)
    rewards = reward(policy.actor.change(actions, policy.basis))
    batch = batch._replace(tries=torch.cat([actions, rewards[..., None]], dim=-1))
    batch = batch._replace(inputs=batch.inputs._replace(encoded=policy.encoded(batch.inputs)))
    optimiser = torch.optim.Adam(policy.actor.parameters(), 1e-2)
    for _ in range(20):
        optimiser.zero_grad()
        losses = policy.losses(batch)
        (losses["reward"] + losses["anchor"]).backward()
        optimiser.step()
    return (policy.plan(batch.inputs) - policy.base_plan(batch.inputs)[0]).detach()


@pytest.mark.parametrize(
    ("bound", "limit"), [("max_shift_m", 0.75), ("max_turn_rad", 0.005), ("max_code_rms", 0.01)]
)
def test_a_trained_actor_follows_its_reward_up_to_its_bounds(policy, unseen, bound, limit):
    policy.actor.config = policy.actor.config.model_copy(update={bound: limit})
    change = trained(policy, unseen, lambda changes: changes[..., 1].mean(dim=-1) / limit)
    reached = {
        "max_shift_m": change[..., :2].norm(dim=-1).amax(dim=1),
        "max_turn_rad": change[..., 2].abs().amax(dim=1),
        "max_code_rms": policy.basis.change_of_codes(change).square().mean(dim=(1, 2)).sqrt(),
    }
    assert (change[..., 1].mean(dim=1) > 0).all()
    assert reached[bound].tolist() == pytest.approx([limit] * 8, rel=0.02)
    for name, values in reached.items():
        assert values.max() <= 1.02 * getattr(policy.actor.config, name)


def test_anchors_keep_their_plans(policy, unseen):
    is_anchor = torch.arange(8) < 4

    def reward(changes):
        return changes[..., 1].mean(dim=-1).masked_fill(is_anchor[:, None], torch.nan)

    left_m = trained(policy, unseen, reward)[..., 1].mean(dim=1)
    assert left_m[is_anchor].abs().max() < left_m[~is_anchor].min()
