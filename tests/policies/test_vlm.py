"""A vision-language model as Pilot's backbone."""

import json
import shutil

import networks
import pytest
import torch
import vlms

from roadworks.errors import UsageError
from roadworks.policies.checkpoint import load_network, save_checkpoint
from roadworks.policies.config import Provenance
from roadworks.policies.device import placed
from roadworks.policies.network import build_network

RIG = "observation={cameras:[front,front_left,front_right],past_s:[1.5,1.0,0.5]}"


def perception(*overrides):
    overrides = "recipe=pilot", *vlms.tiny(), *overrides
    return networks.network(*overrides, model=lambda model: model.perception())


def images(views=2):
    return torch.randint(256, (1, 3, views * 64, 128), dtype=torch.uint8)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(networks.pilot(*vlms.tiny()).vlm.name, tmp_path / "model")


def test_its_tokens_are_each_cameras_newest_and_have_read_all_earlier_frames():
    network, image = placed(perception(RIG), torch.device("cpu")), images(12)
    tokens = network.encode(image)
    assert tokens.shape == (1, 3 * 8, 16)

    def cameras_reached_by(view):
        changed = image.clone()
        changed[:, :, 64 * view : 64 * (view + 1)] = 0
        return (network.encode(changed) != tokens).reshape(3, -1).any(dim=1).tolist()

    assert cameras_reached_by(8) == [True, True, True]  # the last camera's oldest
    assert cameras_reached_by(7) == [False, True, True]  # the middle one's newest


def test_neither_a_download_nor_a_checkpoint_needs_the_source_again(folder, tmp_path):
    network, image = perception(f"model.vlm.name='{folder}'").eval(), images()
    for name in ("download", "checkpoint"):
        (tmp_path / name).mkdir()
    network.download_weights(tmp_path / "download")
    provenance = Provenance(network=network.spec, seed=0, stage={}, steps=1, trained_on=())
    save_checkpoint(network, provenance, tmp_path / "checkpoint")
    shutil.rmtree(folder)

    started = build_network(network.spec, tmp_path / "download")
    started.load_downloaded(tmp_path / "download")
    for rebuilt in (started, load_network(tmp_path / "checkpoint")):
        assert torch.equal(rebuilt.encode(image), network.encode(image))


def test_a_model_that_brings_its_own_code_is_refused(folder):
    config = {"model_type": "home-made", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    with pytest.raises(UsageError, match="code of its own"):
        perception(f"model.vlm.name='{folder}'")
    assert not (folder / "ran").exists()


def test_other_models_that_cannot_serve_are_named(folder):
    with pytest.raises(UsageError, match=r"layer is 3, but .* has 2 layers"):
        perception("model.vlm.layer=3")
    with pytest.raises(UsageError, match=r"Cannot load .*nowhere"):
        perception(f"model.vlm.name='{folder}/nowhere'")
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(UsageError, match="not a vision-language model"):
        perception(f"model.vlm.name='{folder}'")
