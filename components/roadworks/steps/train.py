"""Trains one stage, for each seed whose checkpoint the store lacks."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch

from roadworks.errors import RoadworksError, UsageError
from roadworks.policies.config import NetworkSpec
from roadworks.policies.device import choose_device
from roadworks.steps.config import TrainStep
from roadworks.steps.context import Context, Part
from roadworks.store.artifacts import Link
from roadworks.store.results import Curves, seed_part
from roadworks.store.runs import HEARTBEAT_S, Run
from roadworks.training.job import Job, Seed
from roadworks.training.processes import SPAWN, launch


def run(context: Context) -> None:
    config = context.config(TrainStep)
    parts = {seed: _checkpoint_part(context, config, seed) for seed in config.seeds}
    found = {seed: part.find() for seed, part in parts.items()}
    context.parts = {seed_part(seed): one.link for seed, one in found.items() if one}
    missing = {seed: parts[seed] for seed, one in found.items() if one is None}
    # Seeds train side by side only if they read the same samples.
    apart = config.samples_from or config.mined_by or not config.stage.side_by_side
    groups = [{seed: missing[seed]} for seed in missing] if apart else [missing]
    for group in filter(None, groups):
        with context.store.draft() as folder:
            _train(context, config, group, folder)


def _checkpoint_part(context: Context, config: TrainStep, seed: int) -> Part:
    start = context.inputs[config.start_from]
    inputs = {
        "cache": context.inputs["index-cache"].link,
        "start": start.parts[seed_part(seed)] if start.parts else start.link,
        **_mined(context, config, seed),
    }
    if config.samples_from:
        inputs["samples"] = context.inputs[config.samples_from].parts[seed_part(seed)]
    if config.weights_from:
        inputs["downloaded"] = context.inputs[config.weights_from].link
    return context.part("checkpoint", config.identity() | {"seeds": [seed]}, inputs)


def _mined(context: Context, config: TrainStep, seed: int) -> dict[str, Link]:
    stores = (part for step in config.mined_by for part in context.inputs[step].parts.items())
    own = {name: link for name, link in stores if name.startswith(f"{seed_part(seed)}/")}
    return dict(sorted(own.items()))


def _train(context: Context, config: TrainStep, parts: dict[int, Part], folder: Path) -> None:
    store, stage, seeds = context.store, config.stage, {}
    for seed, part in parts.items():
        (out := folder / seed_part(seed)).mkdir()
        state = f"resume/{part.identity.key}.safetensors"
        seeds[seed] = Seed(store.open(part.inputs["start"]), state, out)
    on_gpus = choose_device(config.device).type == "cuda"
    processes = stage.processes or (torch.cuda.device_count() if on_gpus else 1)
    most = torch.cuda.device_count() if on_gpus else context.cpus
    # On the local disk, compiled kernels outlast a stage and its pod.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(store.scratch / "compiled")
    inputs = next(iter(parts.values())).inputs
    with _shared_progress(context) as progress:
        job = Job(
            store=store,
            cache=context.inputs["index-cache"],
            spec=NetworkSpec(
                observation=config.observation, labels=config.labels, model=config.model
            ),
            stage=stage,
            seeds=seeds,
            warm_start=not context.inputs[config.start_from].parts,
            scratch=folder,
            device=config.device,
            cpus=context.cpus,
            report=partial(_report, context.run, context.task.name, progress),
            chosen=inputs.get("samples"),
            mined=list(_mined(context, config, min(seeds)).values()),
            downloaded=store.open(inputs["downloaded"]) if config.weights_from else None,
        )
        diverged = launch(job.run, min(processes, most, stage.batch_size), on_gpus)

    for seed, one in seeds.items():
        if seed not in diverged:
            checkpoint = parts[seed].build(partial(shutil.copytree, one.out, dirs_exist_ok=True))
            context.parts[seed_part(seed)] = checkpoint.link
        store.files.delete(one.state)
    if lost := [f"{seed} by step {step}" for seed, step in diverged.items()]:
        raise UsageError(f"Training diverged for seed {', '.join(lost)}. Try a lower lr.")


def _report(run: Run, step: str, progress: Any, share_done: float, curves: Curves) -> None:
    progress.value = share_done
    with suppress(RoadworksError):  # the checkpoint carries them too
        run.write(step, curves.file_name, curves.encoded())


@contextmanager
def _shared_progress(context: Context) -> Iterator[Any]:
    """A number that a training process sets, and the step's heartbeat shows."""
    progress, done = SPAWN.RawValue("d", 0.0), threading.Event()

    def relay() -> None:
        while not done.wait(HEARTBEAT_S):
            context.progress = progress.value

    threading.Thread(target=relay, daemon=True).start()
    try:
        yield progress
    finally:
        done.set()
