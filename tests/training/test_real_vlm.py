"""Pilot on a published vision-language model, from its download to a drive."""

import shutil

import caches
import drives
import numpy as np
import pytest
import torch

from roadworks.driver.neural import NeuralDriver
from roadworks.logs.writer import write_log
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import build_network
from roadworks.sim.closed_loop import simulate
from roadworks.sim.scene import Scene
from roadworks.store.results import Curves
from roadworks.training.job import Job, Seed

# Pictures of 64 pixels cost a sixty-fourth of the model's own.
SMALL = "{size:{longest_edge:64},max_image_size:{longest_edge:64},image_seq_len:1}"
STAGE = "{max_steps:6,batch_size:4,validations:2,validation_samples:2,braking_repeats:1}"


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)  # it holds the model three times


def test_pilot_trains_and_drives_on_smolvlm(folder, capsys):
    run = drives.config(
        "recipe=pilot",
        "model.backbone=vlm",
        "model.vlm.name=HuggingFaceTB/SmolVLM-256M-Instruct",
        f"++model.vlm.processor={SMALL}",
        f"pretrain={STAGE}",
        f"base={STAGE}",
    )
    bend = {"duration_s": 3.5, "curvature": 0.01, "others": [drives.Other(30)]}
    logs = [
        write_log(folder, drives.drive(**bend, name=name), None)
        for name in ("a_train/x", "a_val/x")
    ]
    shapes = {"observation": run.observation, "labels": run.labels}
    cache, steps = caches.indexed(logs, folder, **shapes), run.graph().steps
    for name in ("weights", "pretrain", "base"):
        (folder / name).mkdir()

    published = build_network(steps["weights"].config)
    published.download_weights(folder / "weights")
    for name in ("pretrain", "base"):
        step = steps[name].config
        spec = NetworkSpec(**shapes, model=step.model)
        seeds = {0: Seed(folder / step.start_from, f"resume/{name}", folder / name)}
        job = Job(*cache, spec, step.stage, seeds, False, folder, "cpu", 1, report=slice)
        assert job.run() == {}
        curves = Curves.model_validate_json((folder / name / Curves.file_name).read_bytes())
        first, last = curves.seeds[0]["val/loss"].values()
        assert last < first
    assert capsys.readouterr().out.count("The frozen encoder's tokens are kept") == 2

    driver = NeuralDriver.load(folder / "base", "cpu")
    image = torch.randint(256, (1, 3, 128, 128), dtype=torch.uint8)
    tokens = driver.network.encode(image)
    torch.testing.assert_close(tokens, published.encode(image), atol=0.1, rtol=0.1)
    assert not torch.allclose(tokens, driver.network.encode(0 * image), atol=0.1, rtol=0.1)
    scene = Scene(drives.drive(**bend), 0.0, 2.0)
    [rollout] = simulate([scene], driver, run.benchmarks["sim-closed-loop"])
    assert len(rollout.plans) == 2
    assert np.linalg.norm(rollout.poses[-1, :2] - scene.drive.poses_at(2.0)[:2]) < 2
