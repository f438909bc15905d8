"""Trains one stage, for each seed whose checkpoint the store lacks."""

from functools import partial
from pathlib import Path

import torch

from roadworks.cache.loader import Samples
from roadworks.errors import UsageError
from roadworks.policies.checkpoint import load_weights, read_provenance, save_checkpoint
from roadworks.policies.config import NetworkSpec, Provenance
from roadworks.policies.device import choose_device
from roadworks.policies.network import build_network
from roadworks.steps.config import TrainStep
from roadworks.steps.context import Context, Part
from roadworks.store.results import PREDICTIONS_FILE, Curves, seed_part
from roadworks.training.data import StageData
from roadworks.training.loop import train
from roadworks.training.pictures import prediction_sheet
from roadworks.training.trainee import Trainee, reseed


def run(context: Context) -> None:
    config = context.config(TrainStep)
    parts = {seed: _checkpoint_part(context, config, seed) for seed in config.seeds}
    found = {seed: part.find() for seed, part in parts.items()}
    context.parts = {seed_part(seed): one.link for seed, one in found.items() if one}
    if missing := {seed: parts[seed] for seed, one in found.items() if one is None}:
        _train(context, config, missing)


def _checkpoint_part(context: Context, config: TrainStep, seed: int) -> Part:
    start = context.inputs[config.start_from]
    inputs = {
        "cache": context.inputs["index-cache"].link,
        "start": start.parts[seed_part(seed)] if start.parts else start.link,
    }
    return context.part("checkpoint", config.identity() | {"seeds": [seed]}, inputs)


def _train(context: Context, config: TrainStep, parts: dict[int, Part]) -> None:
    device, stage, files = choose_device(config.device), config.stage, context.store.files
    torch.set_num_threads(max(context.cpus - stage.workers * len(parts), 1))
    data = StageData(Samples(context.store, context.inputs["index-cache"]), stage)
    print(f"{data.steps} steps on {data.kept} samples; {data.short_of_route} lack min_route_m.")
    starts = {seed: context.store.open(part.inputs["start"]) for seed, part in parts.items()}
    states = {seed: f"resume/{part.identity.key}.safetensors" for seed, part in parts.items()}
    trainees = [_start(config, seed, starts[seed], data, device) for seed in parts]
    for trainee in trainees:
        if (state := files.read(states[trainee.seed])) is not None:
            trainee.restore(state)
            print(f"Seed {trainee.seed} resumes at step {trainee.step}.")

    def report(share_done: float) -> None:
        context.progress = share_done
        curves = Curves(seeds={trainee.seed: trainee.curves for trainee in trainees})
        context.run.write(context.task.name, curves.file_name, curves.encoded())

    train(trainees, data, stage, lambda one: files.write(states[one.seed], one.saved()), report)
    for trainee in trainees:
        if not trainee.diverged:
            write = partial(_write_checkpoint, trainee, data, starts[trainee.seed])
            context.parts[seed_part(trainee.seed)] = parts[trainee.seed].build(write).link
        files.delete(states[trainee.seed])
    if lost := [f"{one.seed} by step {one.step}" for one in trainees if one.diverged]:
        raise UsageError(f"Training diverged for seed {', '.join(lost)}. Try a lower lr.")


def _start(
    config: TrainStep, seed: int, start: Path, data: StageData, device: torch.device
) -> Trainee:
    reseed(device, seed)
    spec = NetworkSpec(observation=config.observation, labels=config.labels, model=config.model)
    network = build_network(spec)
    network.calibrate(data.calibration())
    if (start / Provenance.file_name).exists():
        load_weights(network, start, config.stage.new_modules)
    else:
        network.load_downloaded(start)
    return Trainee(network, seed, config.stage, device)


def _write_checkpoint(trainee: Trainee, data: StageData, start: Path, out: Path) -> None:
    inherited = read_provenance(start).trained_on if (start / Provenance.file_name).exists() else ()
    provenance = Provenance(
        network=trainee.network.spec,
        seed=trainee.seed,
        stage=trainee.stage.identity(),
        steps=trainee.step,
        trained_on=tuple(sorted(data.images.union(inherited))),
    )
    save_checkpoint(trainee.network, provenance, out)
    (out / Curves.file_name).write_bytes(Curves(seeds={trainee.seed: trainee.curves}).encoded())
    sheet = prediction_sheet(trainee.network, next(data.validation()), trainee.device)
    (out / PREDICTIONS_FILE).write_bytes(sheet)
    last = {name: round(points[trainee.step], 4) for name, points in trainee.curves.items()}
    print(f"Seed {trainee.seed}: {last}")
