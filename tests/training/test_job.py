import os
import re
import shutil
import signal
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import drives
import networks
import numpy as np
import pytest
import safetensors.torch
import torch
from compilers import failing, run_failing_in_the_second_process

from roadworks.errors import Interrupted, RoadworksError, UsageError
from roadworks.policies.checkpoint import read_provenance, save_checkpoint
from roadworks.policies.config import NetworkSpec, Provenance
from roadworks.store.artifacts import Store
from roadworks.store.results import Curves
from roadworks.training.job import Job, Seed
from roadworks.training.processes import launch


@pytest.fixture
def job(cache, tmp_path):
    """Makes a job that trains the whole policy from nothing, for more than one pass."""

    def make(name, *overrides, seeds=(0,)):
        config = drives.config(*overrides)
        for seed in seeds:
            (tmp_path / name / str(seed)).mkdir(parents=True, exist_ok=True)
        places = {
            seed: Seed(
                tmp_path, f"resume/{tmp_path.name}-{name}-{seed}", tmp_path / name / str(seed)
            )
            for seed in seeds
        }
        spec = NetworkSpec(observation=config.observation, labels=config.labels, model=config.model)
        stage = config.midtrain.model_copy(update={"max_steps": 12, "braking_repeats": 1})
        return Job(
            *cache, spec, stage, places, False, tmp_path / name, "cpu", 1, report=slice
        )  # any picklable call

    return make


def weights(job, seed=0):
    return safetensors.torch.load_file(job.seeds[seed].out / "model.safetensors")


def curves(job, seed=0):
    return Curves.model_validate_json((job.seeds[seed].out / "curves.json").read_bytes()).seeds[
        seed
    ]


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def test_each_seed_ends_with_the_weights_that_it_would_reach_alone(job):
    together, alone = job("together", seeds=(0, 1)), job("alone", seeds=(1,))
    assert together.run() == alone.run() == {}
    assert same(weights(together, 1), weights(alone, 1))
    assert not same(weights(together, 0), weights(together, 1))
    provenance = read_provenance(alone.seeds[1].out)
    assert (provenance.seed, provenance.steps, provenance.stage["batch_size"]) == (1, 12, 8)
    assert provenance.trained_on == ("rendered",)


@pytest.mark.parametrize("overrides", [(), ("midtrain.optimiser=adamw", "midtrain.workers=1")])
def test_an_interrupted_stage_ends_with_the_same_weights(job, overrides):
    whole, broken = job("whole", *overrides), job("broken", *overrides)
    whole.run()

    def stop_halfway(share_done, _):
        if share_done > 0.4:
            os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(Interrupted, match="step 5"):
        replace(broken, report=stop_halfway).run()
    shares = []
    replace(broken, report=lambda share_done, _: shares.append(share_done)).run()
    assert shares[0] == 6 / 12
    assert same(weights(whole), weights(broken))
    assert curves(whole) == curves(broken)


def test_two_processes_match_one_on_the_same_global_batch(job):
    # An odd batch, in which the processes have unequal numbers of rows and of known waypoints.
    settings = ["midtrain.batch_size=7", "midtrain.frozen_statistics=true", "midtrain.lr=1e-3"]
    settings += ["model.encoder.dropout=0", "model.planner.dropout=0"]
    one, two = job("one", *settings), job("two", *settings)
    one.run()
    assert launch(two.run, processes=2, on_gpus=False) == {}
    for name, points in curves(one).items():
        assert curves(two)[name] == pytest.approx(points, rel=2e-3, abs=1e-5), name
    matrices = [name for name, weight in weights(one).items() if weight.ndim > 1]
    first, second = weights(one), weights(two)
    assert max((first[name] - second[name]).abs().mean() for name in matrices) < 2e-5


def test_frozen_modules_keep_their_weights_and_statistics(job):
    first = job("first")
    first.run()
    second = job("second", "midtrain.frozen_modules=[encoder,neck]")
    second = replace(second, seeds={0: replace(second.seeds[0], start=first.seeds[0].out)})
    second.run()
    before, after = weights(first), weights(second)
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"semantics", "boxes", "scene", "planner", "navigation"}


@pytest.mark.parametrize(("budget_gb", "processes"), [(1, 1), (1e-4, 1), (1e-4, 2)])
def test_kept_tokens_train_as_the_frozen_encoder_does(job, capfd, budget_gb, processes):
    settings = [
        "midtrain.frozen_modules=[encoder,neck]",
        "midtrain.lr=1e-3",
        "midtrain.batch_size=16",
    ]
    settings += ["model.planner.dropout=0"]
    plain = job("plain", *settings, "midtrain.feature_cache_gb=0", seeds=(0, 1))
    kept = job("kept", *settings, f"midtrain.feature_cache_gb={budget_gb}", seeds=(0, 1))
    plain.run()
    assert "tokens are kept" not in capfd.readouterr().out
    launch(kept.run, processes, on_gpus=False)

    tokens_bytes = 4 * 28 * 48
    assert (kept.scratch / "tokens").stat().st_size in range(2 * tokens_bytes, int(2e9 * budget_gb))
    for seed in (0, 1):
        for name, points in curves(plain, seed).items():
            assert curves(kept, seed)[name] == pytest.approx(points, rel=2e-3, abs=1e-5), name


def test_a_compiled_path_that_agrees_is_used_and_leaves_no_trace_of_its_check(
    job, monkeypatch, capsys
):
    calls = []

    def counted(losses, **_):
        return lambda batch: calls.append(batch.boxes.shape[1]) or losses(batch)

    monkeypatch.setattr(torch, "compile", counted)
    eager, fast = job("eager"), job("fast", "midtrain.compile=true")
    eager.run(), fast.run()
    assert calls == [32] * 13
    assert "WARNING" not in capsys.readouterr().out
    torch.testing.assert_close(weights(fast), weights(eager), atol=2e-2, rtol=0)


def wrong(losses, **_):
    return lambda batch: {name: 2 * loss for name, loss in losses(batch).items()}


def with_wrong_gradients(losses, **_):
    return lambda batch: {name: 2 * one.detach() - one for name, one in losses(batch).items()}


def without_gradients(losses, **_):
    return lambda batch: {name: one.detach() + 0 * one for name, one in losses(batch).items()}


@pytest.mark.parametrize(
    ("compiler", "cause"),
    [(wrong, "losses differ"), (with_wrong_gradients, "gradients differ"), (failing, "must match")],
)
def test_a_fast_path_that_disagrees_is_given_up_loudly(job, monkeypatch, capsys, compiler, cause):
    monkeypatch.setattr(torch, "compile", compiler)
    certain = "model.encoder.dropout=0", "model.planner.dropout=0"
    eager, fast = job("eager", *certain), job("fast", "midtrain.compile=true", *certain)
    eager.run(), fast.run()
    assert re.search(f"WARNING: the fast path is off.*{cause}", capsys.readouterr().out)
    assert same(weights(fast), weights(eager))


def test_heavy_dropout_does_not_hide_missing_gradients(job, monkeypatch, capsys):
    monkeypatch.setattr(torch, "compile", without_gradients)
    job("fast", "midtrain.compile=true", "model.planner.dropout=0.7").run()
    assert "gradient lengths differ by 100%" in capsys.readouterr().out


def test_a_fast_path_that_fails_in_one_process_stops_them_all(job, capfd):
    work = partial(run_failing_in_the_second_process, job("fast", "midtrain.compile=true"))
    with pytest.raises(RoadworksError, match="compile=false"):
        launch(work, processes=2, on_gpus=False)
    assert "runs eagerly" not in capfd.readouterr().out


def test_kept_tokens_leave_room_for_the_logs_that_are_not_yet_copied(job, monkeypatch, tmp_path):
    kept = job("kept", "midtrain.frozen_modules=[encoder]", "midtrain.batch_size=16")
    store = Store(kept.store.config.model_copy(update={"scratch": str(tmp_path / "empty")}))
    spare, logs = 50_000, sum(link.size for link in kept.cache.parts.values())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=logs + spare))
    replace(kept, store=store).run()
    assert 0 < (kept.scratch / "tokens").stat().st_size <= spare


def test_the_pace_is_reported_and_stays_out_of_the_checkpoint(job):
    reported, timed = [], job("timed")
    replace(timed, report=lambda _, curves: reported.append(curves.seeds[0])).run()
    assert reported[-1]["speed/samples_per_s"][12] > 0
    assert reported[-1]["speed/tflops"][12] > 0
    assert 0 < reported[-1]["speed/waiting_share"][1] < 1
    assert not [name for name in curves(timed) if name.startswith("speed/")]


def test_a_diverged_seed_leaves_no_checkpoint(job):
    doomed = job("doomed", "midtrain.lr=1e30")
    assert list(doomed.run()) == [0]
    assert not any(doomed.seeds[0].out.iterdir())


def test_a_checkpoint_takes_downloaded_weights_for_the_modules_that_it_lacks(job, tmp_path):
    def published(model):
        encoder = model.encoder.model_copy(update={"pretrained": "made-up"})
        return model.model_copy(update={"encoder": encoder, "action_target": "raw"})

    network = networks.network(networks.CLIP, model=lambda _: published(networks.vital_on_video()))
    video = networks.shaken(network.encoder.backbone)
    for name, part in (("vae", video.codec), ("transformer", video.video)):
        safetensors.torch.save_file(part.ltx.state_dict(), tmp_path / f"{name}.safetensors")
    del network.encoder
    (start := tmp_path / "start").mkdir()
    provenance = Provenance(network=network.spec, seed=0, stage={}, steps=1, trained_on=())
    save_checkpoint(network, provenance, start)

    plain = job("later")
    stage = plain.stage.model_copy(
        update={"max_steps": 0, "new_modules": ("encoder",), "loss_weights": {}}
    )
    seeds = {0: replace(plain.seeds[0], start=start)}
    replace(plain, spec=network.spec, stage=stage, seeds=seeds, downloaded=tmp_path).run()
    assert same(video.video.ltx.state_dict(prefix="encoder.backbone.video.ltx."), weights(plain))
    assert same(network.planner.state_dict(prefix="planner."), weights(plain))
    assert list(curves(plain)["val/flow"]) == [0]


def test_a_filter_that_leaves_nothing_is_named(job):
    with pytest.raises(UsageError, match="min_route_m"):
        job("empty", "midtrain.min_route_m=1000").run()


def test_training_lowers_the_loss(job):
    longer = job("longer")
    replace(longer, stage=longer.stage.model_copy(update={"max_steps": 50})).run()
    losses = list(curves(longer)["train/loss"].values())
    assert np.mean(losses[-10:]) < 0.6 * np.mean(losses[:5])
