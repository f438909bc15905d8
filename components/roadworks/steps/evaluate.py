"""Scores each stage's checkpoints, the controls and any champion on one benchmark."""

from functools import partial
from pathlib import Path

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.known_scores import require_known_scores
from roadworks.driver.controls import CONTROLS
from roadworks.driver.neural import NeuralDriver
from roadworks.driver.recording import Recorder
from roadworks.scene.driving import Driver
from roadworks.settings import imported
from roadworks.steps.config import EvaluateStep
from roadworks.steps.contestants import Contestant, cameras_of, trained_contestants
from roadworks.steps.context import Context
from roadworks.steps.measuring import score_all
from roadworks.store.results import TABLE_FILE


def run(context: Context) -> None:
    config = context.config(EvaluateStep)
    trained = trained_contestants(context, config.stages, config.driver)
    everyone = [*trained, *map(Contestant, config.controls)]
    kind: type[Benchmark] = imported(config.benchmark.target)
    benchmark = kind(config.benchmark, config.data.missing_camera, cameras_of(everyone))
    require_known_scores(benchmark)
    # Not this module's own closure: a change to the statistics must not repeat the rollouts.
    modules = [NeuralDriver.__module__, "roadworks.driver.controls", Recorder.__module__]
    write_results = partial(_write_results, context, config, benchmark)
    score_all(context, config.name, benchmark, config.data, everyone, write_results, modules)


def _write_results(
    context: Context, config: EvaluateStep, benchmark: Benchmark, one: Contestant, out: Path
) -> None:
    driver: Driver
    if one.checkpoint is None:
        driver = CONTROLS[one.policy]()
    else:
        driver = NeuralDriver.load(context.store.open(one.checkpoint), config.device, one.driver)
    recorder = Recorder(driver)
    benchmark.table(recorder, out).to_parquet(out / TABLE_FILE)
    recorder.write(out)
