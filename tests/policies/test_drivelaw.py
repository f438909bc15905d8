import drives
import networks
import numpy as np
import pytest
import torch
from diffusers import LTXVideoTransformer3DModel
from drives import Other

from roadworks.benchmarks.moments import Moment, plans_at
from roadworks.driver.config import DriverConfig
from roadworks.driver.fitting import resampled
from roadworks.driver.neural import NeuralDriver
from roadworks.errors import UsageError
from roadworks.logs.log import Log
from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.codec import recorded
from roadworks.policies.drivelaw.generator import detailed
from roadworks.policies.network import build_network

RUN = networks.drivelaw()


def planner(*overrides):
    """For the shared batch, whose frames are larger than the recipe's."""
    model = networks.drivelaw(*overrides).model
    return networks.shaken(networks.network(networks.CLIP, model=lambda _: model)).eval()


def generator(*overrides):
    model = networks.drivelaw(*overrides).model.generator(RUN.sizes.motion)
    return networks.shaken(networks.network(networks.CLIP, model=lambda _: model)).eval()


def loss(network, batch):
    torch.manual_seed(0)
    return sum(network.losses(batch).values())


def calls_of(module):
    calls = []
    module.register_forward_hook(lambda _, given, found: calls.append((given, found)))
    return calls


def generated(network, batch, waypoints=None, **changes):
    waypoints = batch.waypoints if waypoints is None else waypoints
    reinjection = RUN.reinjection.model_copy(update=changes)
    return network.generate(batch.inputs, waypoints, 4, RUN.sizes.motion, reinjection)


@pytest.mark.parametrize("step", [1, 5])
def test_a_plan_runs_the_video_network_once_for_each_denoising_step_and_decodes_nothing(
    batch, step
):
    network = planner(f"model.planner.denoising_step={step}")
    video = calls_of(network.video.ltx.transformer_blocks[-1])
    keys = calls_of(network.planner.layers[-1].cross_attention.key_value)
    actions, decoded = calls_of(network.planner.layers[-1]), calls_of(network.codec.ltx.decoder)
    network.plan(batch.inputs)
    assert (len(video), len(keys), len(actions), len(decoded)) == (step, 1, 5, 0)


def test_each_action_layer_reads_its_own_video_block(batch):
    network = planner()
    blocks = [calls_of(block) for block in network.video.ltx.transformer_blocks]
    readers = [calls_of(adapter) for adapter in network.planner.adapters]
    network.plan(batch.inputs)
    for [(_, made)], [((read,), _)] in zip(blocks, readers, strict=True):
        assert read is made


def test_the_driver_sets_the_number_of_action_steps(batch):
    model = resampled(RUN.model, DriverConfig(euler_steps=2))
    network = networks.network(networks.CLIP, model=lambda _: model)
    actions = calls_of(network.planner.layers[0])
    network.plan(batch.inputs)
    assert len(actions) == 2


@pytest.mark.parametrize("step", [1, 3])
def test_what_happens_next_cannot_change_a_plan(step):
    """Two logs that differ only after 2 s: in the ego's motion, and so in every frame."""
    steady = drives.drive(others=[Other(50)])
    late_s = np.maximum(steady.times_s - 2.05, 0)
    swerving = drives.drive(others=[Other(50)])
    swerving.poses[:, 1] += late_s**2
    driver = NeuralDriver(planner(f"model.planner.denoising_step={step}"), "cpu")

    def plan(drive, frame):
        moment = Moment(drive, Log(drive, None).footage("render"), frame)
        return next(plans_at([moment], driver, 4.0)).poses

    assert np.array_equal(plan(steady, 20), plan(swerving, 20))
    assert not np.allclose(plan(steady, 30), plan(swerving, 30), atol=1e-3)


@pytest.mark.parametrize("step", [1, 3])
def test_the_planners_features_hold_nothing_of_the_future_in_training_either(batch, step):
    network = planner(f"model.planner.denoising_step={step}").train()
    read = calls_of(network.planner.adapters[-1])
    loss(network, batch)
    loss(network, batch._replace(future=255 - batch.future, waypoints=-batch.waypoints))
    loss(network, batch._replace(inputs=batch.inputs._replace(image=255 - batch.inputs.image)))
    usual, other_future, other_present = (found for _, found in read)
    assert torch.equal(usual, other_future)
    assert not torch.equal(usual, other_present)


@pytest.mark.parametrize(
    "override",
    [
        "model.planner.denoising_step=3",
        "model.video.recompute=true",
        "model.planner.flow_loss=velocity_mse",
    ],
)
def test_planning_trains_both_transformers_in_mixed_precision_but_not_the_codec(batch, override):
    network = planner(override).train()
    with torch.autocast("cpu", torch.bfloat16):
        total = loss(network, batch)
    total.backward()
    for block in network.video.ltx.transformer_blocks:
        assert block.attn1.to_q.weight.grad.any()
    assert network.planner.read.weight.grad.any()
    assert all(weight.grad is None for weight in network.codec.parameters())


def test_our_way_through_the_blocks_gives_what_diffusers_gives(batch):
    video = generator().video
    torch.nn.init.zeros_(video.places.weight)  # as with published weights
    torch.nn.init.zeros_(video.places.bias)
    seen, future = torch.randn(2, 4, 2, 2, 3, 24)
    given, time = video.given(seen, batch.inputs, batch.waypoints), torch.rand(4, 2, 1, 1, 1)
    levels = torch.cat([torch.zeros(4, 2), 1 - time.flatten(1)], dim=1).repeat_interleave(6, dim=1)
    theirs = video.ltx(
        torch.cat([seen, future], dim=1).flatten(1, 3),
        given.prompt,
        1000 * levels,
        None,
        video_coords=video.coordinates(future).T.expand(4, -1, -1),
    ).sample
    ours = video.velocity(given, future, time).flatten(1, 3)
    torch.testing.assert_close(ours, -theirs[:, 12:], atol=1e-4, rtol=0)


def test_the_video_learns_from_future_frames_and_motion_but_not_from_missing_ones(batch):
    network = generator("model.video.share_without_motion=0")
    usual, missing = loss(network, batch), ~batch.has_future[..., None, None, None]
    assert missing.any()
    assert loss(network, batch._replace(future=batch.future.masked_fill(missing, 200))) == usual
    assert loss(network, batch._replace(future=255 - batch.future)) != usual
    assert loss(network, batch._replace(waypoints=-batch.waypoints)) != usual


def test_a_lost_frame_spoils_its_latent_and_those_after_it():
    has_future = torch.tensor([[1, 1, 1, 1, 1, 1], [1, 1, 0, 1, 1, 1]]).bool()
    assert recorded(has_future, 2).tolist() == [[True, True, True], [True, False, False]]


def test_a_clip_follows_the_motion_and_is_the_same_each_time(batch):
    network = generator()
    clip = generated(network, batch)
    assert (clip.shape, clip.dtype) == ((4, 4, 3, 32, 64), torch.uint8)
    assert torch.equal(clip, generated(network, batch))
    assert not torch.equal(clip, generated(network, batch, -batch.waypoints))


def test_masked_reinjection_lies_between_none_and_global(batch):
    network = generator("model.video.denoising_steps=3")
    none, everywhere = (generated(network, batch, where=one) for one in ("none", "global"))
    assert torch.equal(generated(network, batch, threshold=1e9), none)
    assert torch.equal(generated(network, batch, threshold=1e-9), everywhere)
    masked = generated(network, batch)
    assert not torch.equal(masked, none)
    assert not torch.equal(masked, everywhere)


def test_the_mask_holds_fine_detail_and_not_slopes():
    clip = torch.linspace(-1, 1, 64).expand(1, 2, 3, 32, 64).clone()
    clip[..., 16:, 32:48:2] += 0.5
    assert detailed(clip, 1.0, (1, 2, 4))[0, 0, ..., 0].tolist() == [[0, 0, 0, 0], [0, 0, 1, 0]]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A small LTX-Video in diffusers' layout, whose decoder takes a time as the real one's does."""
    folder = tmp_path_factory.mktemp("ltx")
    source = generator("model.codec.options.timestep_conditioning=true")
    source.codec.ltx.latents_mean += 0.5
    source.codec.ltx.save_pretrained(folder / "vae")
    source.video.ltx.save_pretrained(folder / "transformer")
    overrides = f"model.pretrained='{folder}'", "autoencoder=null"
    return source, (*overrides, "model.codec.options.timestep_conditioning=true")


def test_published_weights_reach_training_through_the_download(published, batch, tmp_path):
    source, overrides = published
    generator(*overrides).download_weights(tmp_path)
    for network in (
        planner(*overrides),
        video := generator(*overrides, "model.video.time_shift=2"),
    ):
        with torch.no_grad():
            network.video.ltx.proj_in.weight.zero_()
        network.load_downloaded(tmp_path)
        for part in ("codec", "video"):
            ours, theirs = (getattr(one, part).ltx.state_dict() for one in (network, source))
            torch.testing.assert_close(ours, theirs, atol=0, rtol=0)
    assert generated(video, batch).shape[1] == 4


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.video.blocks=3", "has num_layers=2, but .* give 3"),
        ("+model.codec.options.decoder_causal=true", "has decoder_causal=False"),
        ("model.pretrained=/no/such/folder", "Cannot load the vae"),
        ("+model.codec.options.colour=1", "cannot build model.codec.options"),
    ],
)
def test_a_source_that_does_not_fit_is_named(published, tmp_path, override, message):
    with pytest.raises(UsageError, match=message):
        generator(*published[1], override).download_weights(tmp_path)


def test_strides_that_the_options_do_not_give_are_named(batch):
    with pytest.raises(UsageError, match="do not give its stride_px"):
        planner("model.codec.stride_px=8").plan(batch.inputs)


def test_the_full_preset_has_the_published_shapes():
    run = networks.drivelaw("profile=full")
    spec = NetworkSpec(observation=run.observation, labels=run.labels, model=run.model)
    with torch.device("meta"):
        network, default = build_network(spec), LTXVideoTransformer3DModel()
        assert network.encode(torch.empty(1, 3, 4 * 768, 1344)).shape == (1, 4 * 24 * 42, 128)
        latents = network.codec.encode(torch.empty(1, 25, 3, 704, 1280))
        assert network.codec.decode(latents).shape == (1, 25, 3, 704, 1280)
    assert latents.shape == (1, 4, 22, 40, 128)
    assert network.video.ltx.num_parameters() == default.num_parameters() > 1.9e9
