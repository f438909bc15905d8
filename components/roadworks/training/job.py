"""One stage for several seeds, from their starting weights to their checkpoints."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from roadworks.cache.loader import Samples
from roadworks.errors import RoadworksError
from roadworks.policies.batch import Batch
from roadworks.policies.checkpoint import load_weights, read_provenance, save_checkpoint
from roadworks.policies.config import NetworkSpec, Provenance
from roadworks.policies.device import choose_device
from roadworks.policies.network import build_network
from roadworks.store.artifacts import Artifact, Link, Store
from roadworks.store.results import PREDICTIONS_FILE, Curves
from roadworks.training import processes
from roadworks.training.config import StageConfig
from roadworks.training.data import StageData
from roadworks.training.features import FeatureCache
from roadworks.training.feed import feed
from roadworks.training.loop import train
from roadworks.training.pictures import prediction_sheet
from roadworks.training.trainee import Trainee, reseed


@dataclass(frozen=True)
class Seed:
    start: Path
    """Downloaded weights, or a checkpoint."""
    state: str
    """Where in the store its unfinished work is kept."""
    out: Path


@dataclass(frozen=True)
class Job:
    store: Store
    cache: Artifact
    spec: NetworkSpec
    stage: StageConfig
    seeds: Mapping[int, Seed]
    warm_start: bool
    """The start is a finished policy, of which this stage may use only a part."""
    scratch: Path
    """A folder on the local disk."""
    device: str
    cpus: int
    report: Callable[[float, Curves], None]
    chosen: Link | None = None
    """A table of the samples to train on, in place of all those in `cache`."""
    mined: Sequence[Link] = ()
    """Stores of further samples."""
    downloaded: Path | None = None
    """Published weights for the modules that a checkpoint at the start lacks."""

    def run(self) -> dict[int, int]:
        """Writes the checkpoints. Returns, for each seed that diverged, the step."""
        stage, files, leads = self.stage, self.store.files, processes.rank() == 0
        torch.set_num_threads(max(self.cpus // processes.count() - stage.workers, 1))
        data = StageData(Samples(self.store, self.cache, self.chosen, self.mined), stage)
        trainees = [self._start(seed, data) for seed in self.seeds]
        if leads:
            print(f"{data.steps} steps on {data.kept} samples, in {processes.count()} processes.")
            print(f"{data.short_of_route} samples lack min_route_m of route.")
            if stage.mined_share:
                print(f"{data.mined} mined samples fill {data.mined_share:.0%} of the batches.")

        def save(trainee: Trainee) -> None:
            try:
                if leads:
                    files.write(self.seeds[trainee.seed].state, trainee.saved())
            except RoadworksError as error:  # the store may be back by the next save
                print(f"Could not save seed {trainee.seed} at step {trainee.step}: {error}")

        paces: dict[str, dict[int, float]] = defaultdict(dict)

        def report(step: int, pace: dict[str, float]) -> None:
            for name, figure in pace.items():
                paces[f"speed/{name}"][step] = figure
            if leads:
                print(f"Step {step}: {', '.join(f'{name} {it:.4g}' for name, it in pace.items())}")
                curves = Curves(seeds={one.seed: one.curves | paces for one in trainees})
                self.report(step / data.steps, curves)

        own_logs = slice(processes.rank(), None, processes.count())  # all share one local disk
        with data.samples.prefetching(own_logs):
            train(trainees, data, self._feed(trainees, data), stage, save, report)
        for trainee in trainees:
            if leads and not trainee.diverged:
                self._write_checkpoint(trainee, data)
        return {trainee.seed: trainee.step for trainee in trainees if trainee.diverged}

    def _start(self, seed: int, data: StageData) -> Trainee:
        device, start = choose_device(self.device), self.seeds[seed].start
        reseed(device, seed)
        network = build_network(self.spec, start)
        network.calibrate(data.calibration())
        if downloaded := self.downloaded if _is_checkpoint(start) else start:
            network.load_downloaded(downloaded)
        if _is_checkpoint(start):
            load_weights(network, start, self.stage.new_modules, in_part=self.warm_start)
        trainee = Trainee(network, seed, self.stage, device)
        trainee.fit(data.calibration())
        if state := processes.from_first(lambda: self.store.files.read(self.seeds[seed].state)):
            trainee.restore(state)
            print(f"Seed {seed} resumes at step {trainee.step}.")
        return trainee

    def _feed(self, trainees: Sequence[Trainee], data: StageData) -> Iterator[list[Batch]]:
        networks, features = [one.network for one in trainees], None
        if FeatureCache.suits(networks[0], data, self.stage):
            features = FeatureCache(networks, data, self.stage, self.scratch)
            if processes.rank() == 0:
                print(f"The frozen encoder's tokens are kept for {features.count} samples.")
        first_step, device = min(one.step for one in trainees), trainees[0].device
        return feed(data, list(self.seeds), first_step, self.stage.workers, device, features)

    def _write_checkpoint(self, trainee: Trainee, data: StageData) -> None:
        start, out = self.seeds[trainee.seed].start, self.seeds[trainee.seed].out
        images, metrics = set(data.images), set(self.stage.trained_on_metric_of)
        if _is_checkpoint(start):
            parent = read_provenance(start)
            images.update(parent.trained_on)
            metrics.update(parent.trained_on_metric_of)
        provenance = Provenance(
            network=self.spec,
            seed=trainee.seed,
            stage=self.stage.identity(),
            steps=trainee.step,
            trained_on=tuple(sorted(images)),
            trained_on_metric_of=tuple(sorted(metrics)),
        )
        save_checkpoint(trainee.network, provenance, out)
        (out / Curves.file_name).write_bytes(Curves(seeds={trainee.seed: trainee.curves}).encoded())
        sheet = prediction_sheet(trainee.network, next(data.validation()), trainee.device)
        (out / PREDICTIONS_FILE).write_bytes(sheet)
        losses = (f"{name} {points[trainee.step]:.4f}" for name, points in trainee.curves.items())
        print(f"Seed {trainee.seed}: {', '.join(losses)}")


def _is_checkpoint(folder: Path) -> bool:
    return (folder / Provenance.file_name).exists()
