"""Each saving, against the obvious way to compute the same."""

import networks
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from roadworks.speed.networks import random_batch
from roadworks.speed.plain import plain_network


@pytest.fixture
def both():
    ours = networks.shaken(networks.network("model.encoder.dropout=0", "model.planner.dropout=0"))
    plain = plain_network(ours.spec)
    plain.load_state_dict(ours.state_dict())
    return ours, plain, random_batch(ours.spec, 3)


def test_losses_and_gradients_are_those_of_the_plain_network(both):
    *rivals, batch = both
    outcomes = []
    for network in rivals:
        torch.manual_seed(0)
        losses = network.losses(batch)
        outcomes.append(
            [losses, torch.autograd.grad(sum(losses.values()), [*network.parameters()])]
        )
    torch.testing.assert_close(*outcomes, rtol=1e-3, atol=1e-3)


def test_a_plan_is_that_of_the_plain_network_for_less_work(both):
    *rivals, batch = both
    plans, work = [], []
    for network in rivals:
        with FlopCounterMode(display=False) as counter:
            plans.append(network.eval().plan(batch.inputs))
        work.append(counter.get_total_flops())
    torch.testing.assert_close(*plans, rtol=1e-4, atol=1e-4)
    assert work[0] < 0.9 * work[1]
