import drives
import numpy as np
import pytest
import torch
from torch import nn

from roadworks.training.optimisers import Muon, build_optimisers, learning_rate
from roadworks_pipelines.cli.compose import compose_config


def test_the_published_schedule_restarts_after_1_3_7_and_15_passes():
    stage = compose_config(["profile=full"]).pretrain
    rates = np.array([learning_rate(stage, step, 3100) for step in range(3100)])
    lows = np.flatnonzero((rates[1:-1] < rates[:-2]) & (rates[1:-1] < rates[2:])) + 2
    assert lows.tolist() == [100, 300, 700, 1500]
    assert rates[1500:].argmax() == pytest.approx(0.05 * 1600, abs=1)
    assert rates.max() == pytest.approx(3e-4, rel=1e-3)
    assert 0 < rates[-1] < 1e-9


def test_the_fast_recipe_warms_up_holds_and_decays_once():
    stage = compose_config(["recipe=transfuser_fast", "profile=full"]).pretrain
    rates = np.array([learning_rate(stage, step, 1000) for step in range(1000)])
    assert (np.diff(rates[:20]) > 0).all()
    assert (rates[20:608] == stage.lr).all()
    assert (np.diff(rates[608:]) < 0).all()
    assert 0 < rates[-1] < 1e-8


def test_only_matrices_and_kernels_decay():
    network = nn.Sequential(nn.Conv2d(2, 2, 1), nn.LayerNorm(2), nn.Linear(2, 2))
    network.position_embedding = nn.Parameter(torch.ones(2, 2))
    [adamw] = build_optimisers(network, drives.config("pretrain.optimiser=adamw").pretrain)
    before = {name: weight.clone() for name, weight in network.named_parameters()}
    for weight in network.parameters():
        weight.grad = torch.zeros_like(weight)
    adamw.step()
    now = network.named_parameters()
    assert {name for name, weight in now if not weight.equal(before[name])} == {
        "0.weight",
        "2.weight",
    }


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_agrees_with_pytorchs_on_matrices(shape):
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.zeros(shape)) for _ in range(2))
    reference = torch.optim.Muon([theirs], 0.1, 0.01, adjust_lr_fn="match_rms_adamw")
    optimiser = Muon([ours], 0.1, 0.01)
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(shape)
        optimiser.step()
        reference.step()
    assert (ours - theirs).norm() < 0.03 * theirs.norm()  # theirs works in bfloat16
