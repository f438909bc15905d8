import networks
import pytest
import torch

from roadworks.errors import UsageError
from roadworks.policies.checkpoint import load_network, load_weights, save_checkpoint
from roadworks.policies.config import Provenance


def save(network, folder):
    provenance = Provenance(network=network.spec, seed=0, stage={}, steps=1, trained_on=())
    save_checkpoint(network, provenance, folder)
    return network


def test_declared_modules_may_be_new_and_the_rest_is_loaded(tmp_path):
    before = save(networks.shaken(networks.network(model=lambda m: m.perception())), tmp_path)
    after = networks.network()
    with pytest.raises(UsageError, match=r"lacks navigation\."):
        load_weights(after, tmp_path, ["scene", "planner", "nav"])

    load_weights(after, tmp_path, ["scene", "planner", "navigation"])
    for name, tensor in before.state_dict().items():
        assert torch.equal(after.state_dict()[name], tensor), name


@pytest.mark.parametrize(
    ("override", "new_modules", "fault"),
    [
        ("model.planner.layers=2", [], r"lacks planner\.layers\.1"),
        ("model.planner.layers=2", ["planner"], r"lacks planner\.layers\.1"),
        ("model.planner.outputs=[waypoints,path]", ["planner"], "unknown planner.queries.actions"),
        ("model.heads.width=8", ["neck", "boxes", "semantics"], r"as \[16.*, not \[8"),
    ],
    ids=["missing", "half of a new module", "left over", "another shape"],
)
def test_any_other_mismatch_is_refused(tmp_path, override, new_modules, fault):
    save(networks.network(), tmp_path)
    with pytest.raises(UsageError, match=fault):
        load_weights(networks.network(override), tmp_path, new_modules)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-10], "model.safetensors is damaged"),
        ("config.json", lambda data: data[:-10], r"Cannot read .*config\.json"),
        ("config.json", lambda data: data.replace(b'"seed"', b'"sown"'), "Cannot read"),
        ("config.json", lambda data: data.replace(b'"format": 1', b'"format": 9'), "newer"),
    ],
    ids=["short weights", "short config", "unknown key", "later format"],
)
def test_a_checkpoint_that_cannot_be_read_says_so(tmp_path, name, change, message):
    save(networks.network(model=lambda _: networks.PLUGIN), tmp_path)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(UsageError, match=message):
        load_network(tmp_path)


def test_any_other_folder_is_no_checkpoint(tmp_path):
    with pytest.raises(UsageError, match="is not a checkpoint"):
        load_network(tmp_path)
