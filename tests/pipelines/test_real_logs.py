import caches
import drives
import pytest
import torch
from commands import SMOKE, Home

from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import build_network
from roadworks.training.trainee import Trainee
from roadworks_pipelines.cli.compose import compose_config


def test_real_logs_train_and_are_scored_on_their_validation_splits(test_data, tmp_path):
    root = test_data / "real-logs"
    data = ("data=logs", f"data.root={root}", "data.sources.logs.rate_hz=1")
    home = Home(tmp_path)
    outcome = home.json("run", *SMOKE, *data, "data.missing_camera=render")
    scores = {(score["benchmark"], score["policy"]): score for score in outcome["scores"]}
    assert scores["sim-closed-loop", "expert"]["mean"] > 85
    assert scores["sim-closed-loop", "expert"]["scenes"] >= len(
        list(root.glob("*/*_val/*/map.arrow"))
    )
    assert scores["open-loop", "posttrain"]["mean"] > scores["open-loop", "expert"]["mean"]
    assert '"rejected_logs":{}' in home.call("logs", "latest", "index-cache").stdout


@pytest.mark.parametrize("name", ["pretrain", "midtrain", "posttrain"])
def test_the_full_model_takes_a_step_on_real_frames(full_batch, name):
    config, batch = full_batch
    models = {"pretrain": config.model.perception(), "midtrain": config.model.without_navigation()}
    model, stage = models.get(name, config.model), getattr(config, name)
    spec = NetworkSpec(observation=config.observation, labels=config.labels, model=model)
    network = build_network(spec)
    network.calibrate([batch])
    before = {name: weight.clone() for name, weight in network.named_parameters()}
    trainee = Trainee(network, 0, stage.model_copy(update={"batch_size": 2}), torch.device("cpu"))
    trainee.update(trainee.backward(batch), stage.lr)
    trainee.log()
    assert not trainee.diverged
    assert len(trainee.curves) - 2 == (7 if name == "pretrain" else 10)  # less the sum and the norm
    assert {f"train/{loss}" for loss in model.losses} <= trainee.curves.keys()
    assert set(model.modules) == {name for name, _ in network.named_children()}
    moved = {
        name.partition(".")[0]
        for name, weight in network.named_parameters()
        if not torch.equal(weight, before[name])
    }
    assert moved == set(model.modules) - set(stage.frozen_modules)


@pytest.fixture(scope="module")
def full_batch(test_data, tmp_path_factory):
    config = compose_config(["profile=full", "data=generated"])
    filmed = drives.real_logs(test_data, "camera.pcam_f0.mp4")
    labelled = [log for log in filmed if (log / "box_detections_se3.arrow").exists()]
    logs = [labelled[0], next(log for log in filmed if log.parent.name.endswith("_val"))]
    shapes = {"observation": config.observation, "labels": config.labels}
    samples = caches.samples(logs, tmp_path_factory.mktemp("full"), **shapes)
    batch = samples.read((~samples.table["validation"]).nonzero()[0][:2])
    assert batch.inputs.image.shape == (2, 3, 512, 352)
    assert batch.has_boxes.all()
    return config, batch
