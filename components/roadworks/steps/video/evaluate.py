"""Scores each seed's video generator, and repeating the last frame."""

from pathlib import Path

from roadworks.benchmarks.video.benchmark import VideoBenchmark
from roadworks.benchmarks.video.features import NetworkFeatures, Thumbnails
from roadworks.benchmarks.video.generated import GeneratedFuture
from roadworks.driver.config import PLAIN
from roadworks.policies.checkpoint import load_network
from roadworks.policies.device import choose_device
from roadworks.policies.drivelaw.generator import Generator
from roadworks.steps.config import VideoStep
from roadworks.steps.contestants import Contestant, trained_contestants
from roadworks.steps.context import Context
from roadworks.steps.measuring import score_all
from roadworks.store.results import TABLE_FILE


def run(context: Context) -> None:
    config = context.config(VideoStep)
    clips, reinjection = config.benchmark, config.reinjection
    benchmark = VideoBenchmark(clips, config.data.missing_camera)
    features: Thumbnails | NetworkFeatures = Thumbnails()
    also_keyed: dict[str, object] = {"reinjection": reinjection.identity()}
    if clips.features:
        weights = context.inputs["features"].link
        folder, device = context.store.open(weights), choose_device(config.device)
        features = NetworkFeatures(clips.features, clips.size, folder, device)
        also_keyed["features"] = weights.digest

    def write_results(one: Contestant, out: Path) -> None:
        if one.checkpoint is None:
            table = benchmark.table(benchmark.last_frame, features)
        else:
            generator = load_network(context.store.open(one.checkpoint))
            assert isinstance(generator, Generator)
            forecast = GeneratedFuture(generator, clips, reinjection, config.device)
            table = benchmark.table(forecast, features, out)
        table.to_parquet(out / TABLE_FILE)

    everyone = [*trained_contestants(context, [config.stage], PLAIN), Contestant("last-frame")]
    modules = [GeneratedFuture.__module__]
    score_all(
        context, config.name, benchmark, config.data, everyone, write_results, modules, also_keyed
    )
