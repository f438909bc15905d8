"""What every network promises. A new one gets a row in `MODELS`."""

from typing import get_args

import drives
import networks
import pytest
import torch
import vlms

from roadworks.errors import UsageError
from roadworks.policies.checkpoint import load_network, save_checkpoint
from roadworks.policies.config import NetworkConfig, Provenance
from roadworks.policies.pilot.vlm import VlmEncoder


def _planner(model, **changes):
    return model.model_copy(update={"planner": model.planner.model_copy(update=changes)})


MODELS = {
    "perception": lambda model: model.perception(),
    "transfuser without navigation": lambda model: model.without_navigation(),
    "transfuser": lambda model: model,
    "regression": lambda model: _planner(model, method="regression"),
    "flow field": lambda model: _planner(model, flow_loss="velocity_mse"),
    "mean of plans": lambda model: _planner(model, temperature=0.5, samples=3),
    "pilot": lambda _: networks.pilot().policy(),
    "vlm perception": lambda _: networks.pilot(*vlms.tiny()).perception(),
    "pilot on a vlm": lambda _: networks.pilot(*vlms.tiny()).policy(),
    "vital tokenizer": lambda _: networks.vital().tokenizer_alone(),
    "vital codes": lambda _: networks.vital().codes_alone(),
    "vital planner": lambda _: networks.vital().without_actor(),
    "vital on an autoencoder": lambda _: networks.vital(
        "model.action_target=autoencoder"
    ).without_actor(),
    "vital on raw poses": lambda _: networks.vital("model.action_target=raw").without_actor(),
    "vital on video": lambda _: networks.vital_on_video(),
    "vital": lambda _: networks.vital(),
    "autoencoder": lambda _: networks.drivelaw().model.autoencoder(),
    "video generator": lambda _: networks.drivelaw().model.generator(
        networks.drivelaw().sizes.motion
    ),
    "drivelaw": lambda _: networks.drivelaw().model,
    "plug-in": lambda model: networks.PLUGIN,
}
ONLY_ENCODE = ("vital-tokenizer", "vital-codes", "drivelaw-autoencoder", "drivelaw-video")


@pytest.fixture(params=MODELS)
def network(request, batch):
    network = networks.shaken(networks.network(networks.CLIP, model=MODELS[request.param]))
    network.calibrate([batch])
    return network


def predicted(network, inputs):
    with torch.no_grad():
        outputs = network.predict(inputs)._asdict()
    return {name: tensor for name, tensor in outputs.items() if tensor is not None}


def test_every_kind_has_a_row():
    covered = {type(model(drives.config().model)) for model in MODELS.values()}
    assert covered == set(get_args(get_args(NetworkConfig)[0]))


def test_losses_are_finite_scalars_that_reach_every_weight(network, batch):
    losses = torch.stack(list(network.losses(batch).values()))
    losses.sum().backward()

    assert losses.ndim == 1
    assert losses.isfinite().all()
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            assert weight.grad is not None, name
            assert weight.grad.isfinite().all(), name


def test_a_few_steps_lower_the_loss(network, batch):
    optimiser, totals = torch.optim.Adam(network.parameters(), 3e-3), []
    for _ in range(6):
        torch.manual_seed(0)
        optimiser.zero_grad()
        totals.append(sum(network.losses(batch).values()))
        totals[-1].backward()
        optimiser.step()
    assert totals[-1] < totals[0]


def test_predictions_are_shaped_as_labels(network, batch):
    outputs = predicted(network.eval(), batch.inputs)
    assert outputs or network.spec.model.kind in ONLY_ENCODE
    for name, tensor in outputs.items():
        shape = (4, tensor.shape[1], 7) if name == "boxes" else getattr(batch, name).shape
        assert tensor.shape == shape, name


def test_a_plan_depends_on_neither_chance_nor_the_rest_of_the_batch(network, batch):
    waypoints = predicted(network.eval(), batch.inputs).get("waypoints")
    if waypoints is None:
        with pytest.raises(UsageError, match="does not plan"):
            network.plan(batch.inputs)
        return
    assert torch.equal(network.plan(batch.inputs), waypoints)
    alone = network.plan(batch.inputs.map(lambda tensor: tensor[2:3]))
    torch.testing.assert_close(alone, waypoints[2:3], atol=1e-3, rtol=0)


def test_a_step_and_a_plan_read_nothing_back_from_the_device(network, batch):
    """A CUDA graph could not hold them otherwise. Tensors on `meta` have no values to read."""
    if isinstance(getattr(network, "encoder", None), VlmEncoder):  # it runs outside any graph
        batch = batch._replace(inputs=batch.inputs._replace(encoded=network.encoded(batch.inputs)))
    network, batch = network.to("meta"), batch.to("meta")
    torch.stack(list(network.losses(batch).values())).sum().backward()
    if network.plans_on_device:
        assert network.eval().plan(batch.inputs).shape == batch.waypoints.shape


def test_it_copes_without_target_points(network, batch):
    inputs = batch.inputs._replace(target_points=batch.inputs.target_points * torch.nan)
    assert sum(network.losses(batch._replace(inputs=inputs)).values()).isfinite()


def test_a_checkpoint_loads_in_one_call_and_predicts_the_same(network, batch, tmp_path):
    network.losses(batch)  # moves the running statistics
    provenance = Provenance(network=network.spec, seed=0, stage={}, steps=1, trained_on=())
    save_checkpoint(network, provenance, tmp_path)
    loaded = load_network(str(tmp_path))

    assert loaded.spec == network.spec
    ours, theirs = predicted(network.eval(), batch.inputs), predicted(loaded, batch.inputs)
    torch.testing.assert_close(theirs, ours, atol=0, rtol=0, equal_nan=True)
