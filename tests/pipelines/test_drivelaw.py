from pathlib import Path

import networks
import pytest
import safetensors.numpy
from commands import SMOKE

from roadworks.errors import UsageError
from roadworks_pipelines.recipes import build_graph


def steps(*overrides):
    return build_graph(networks.drivelaw(*overrides)).steps


def starts(*overrides):
    found = steps(*overrides).items()
    return {name: step.config.start_from for name, step in found if step.component == "train"}


def test_published_weights_take_the_autoencoders_place():
    assert starts("profile=full") == {"motion": "weights", "detail": "motion", "planning": "detail"}
    assert steps("profile=full")["weights"].config.model.pretrained == "Lightricks/LTX-Video-0.9.5"
    assert starts("profile=full", "motion=null", "detail=null") == {"planning": "weights"}


def test_the_sweep_trains_only_planners_again_and_all_for_as_long():
    found = steps("profile=small", "sweep=drivelaw")
    trained = {name: step for name, step in found.items() if step.component == "train"}
    assert {name: step.inputs[1] for name, step in trained.items() if "planning" in name} == {
        "planning": "detail",
        "no-video-planning": "autoencoder",
        "step-5-planning": "detail",
        "step-10-planning": "detail",
    }
    assert len(trained) == 7
    assert all(
        trained[name].config.stage == trained["planning"].config.stage for name in list(trained)[3:]
    )
    assert sum(step.component == "video.evaluate" for step in found.values()) == 3


def test_the_demo_downloads_nothing_and_video_has_no_say_in_a_promotion():
    found = steps("profile=demo", "promote.enabled=true")
    assert "features" not in found
    assert "video" in found["report"].config.benchmarks
    assert "video" not in found["verdict"].config.benchmarks


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("autoencoder=null", "needs model.pretrained"),
        ("model.pretrained=/ltx", "add autoencoder=null"),
        ("model.planner.denoising_step=11", "after the last of video.denoising_steps"),
        ("labels.future_s=[0.5,1.5]", "evenly spaced"),
        ("labels.future_s=[0.5,1]", "names only 2"),
        ("sizes.motion.width_px=70", "sizes.motion must be multiples of 16"),
        ("detail.future_frames=3", "detail.future_frames must be a positive multiple of 2"),
        ("video_benchmark.frame_s=1", "the first of labels.future_s"),
        ("observation.cameras=[front,rear]", "one camera"),
        ("planning.frozen_modules=[vae]", "Choose from: codec, video, planner"),
        ("driver.veto=true", "can detect obstacles"),
    ],
)
def test_a_bad_config_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        steps(override)


def test_a_run_trains_each_part_in_its_stage_and_reports_clips(home):
    outcome = home.json(
        "run", "recipe=drivelaw", *SMOKE, "benchmarks=[open-loop]", "controls=[]", "cache.shards=1"
    )
    assert [(score["benchmark"], score["policy"]) for score in outcome["scores"]] == [
        ("video", "detail"),
        ("video", "last-frame"),
        ("open-loop", "planning"),
    ]
    page = Path(outcome["report"]).read_text()
    assert "Clips of detail" in page
    assert "frechet clips thumbnails" in page
    assert page.count("<video") == 4

    first, *later = (
        safetensors.numpy.load_file(Path(folder, "model.safetensors"))
        for folder in outcome["checkpoints"].values()
    )
    assert first["codec.ltx.latents_mean"].any()
    assert all((one[name] == values).all() for one in later for name, values in first.items())
    assert len({one["video.ltx.proj_in.weight"].tobytes() for one in later}) == 3
