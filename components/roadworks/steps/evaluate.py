"""Scores each stage's checkpoints, the controls and any champion on one benchmark."""

from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.benchmarks.known_scores import require_known_scores
from roadworks.driver.controls import CONTROLS
from roadworks.driver.neural import NeuralDriver
from roadworks.driver.recording import Recorder
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.footprint import Footprint, track_of
from roadworks.logs.log import read_with
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.reporting.leakage import LOG_COLUMNS, PLACES_FILE, log_id
from roadworks.scene.config import Cameras
from roadworks.scene.driving import Driver
from roadworks.settings import imported
from roadworks.steps.config import EvaluateStep
from roadworks.steps.contestants import Contestant, Scoring, cameras_of, trained_contestants
from roadworks.steps.context import Context
from roadworks.store.code import code_identity
from roadworks.store.hashing import hash_json
from roadworks.store.results import TABLE_FILE, Scores


def run(context: Context) -> None:
    config = context.config(EvaluateStep)
    logs = context.read("snapshot", Snapshot).having("eval")
    trained = trained_contestants(context, config.stages, config.driver)
    everyone = [*trained, *map(Contestant, config.controls)]
    benchmark = _prepare(context, config, logs, cameras_of(everyone))
    contestants = everyone if benchmark.scenes else []
    # Not this module's own closure: a change to the statistics must not repeat the rollouts.
    modules = [NeuralDriver.__module__, "roadworks.driver.controls", Recorder.__module__]
    modules += context.task.modules
    setup = {
        "benchmark": config.benchmark.identity(),
        "missing_camera": config.data.missing_camera,
        "cameras": list(benchmark.cameras),
    }
    version = hash_json({log.name: log.digest for log in logs})

    tables = []
    for done, one in enumerate(contestants):
        context.progress = done / len(contestants)
        who = {"driver": one.driver.identity()} if one.inputs else {"control": one.policy}
        code = code_identity([*modules, *one.modules])
        part = context.part("results", setup | who, {"logs": version, **one.inputs}, code)
        link = part.find_or_build(partial(_write_results, context, config, benchmark, one)).link
        context.parts[one.name] = link
        table = pd.read_parquet(context.store.open(link) / TABLE_FILE)
        tables.append(one.labelled(table, benchmark.scorer))

    columns = ["policy", "seed", "scene", "log", "tags", "out_of_domain", "selector", "veto"]
    table = pd.concat(
        tables or [pd.DataFrame(columns=[*columns, benchmark.metric])], ignore_index=True
    )
    table = table.astype({"seed": "Int64"})
    table.to_parquet(context.out / TABLE_FILE)
    scoring = Scoring(config.name, benchmark.official, benchmark.metric, benchmark.scorer)
    scores = []
    for policy in (*config.stages, *config.controls):
        rows = table[table["policy"] == policy]
        scores.append(scoring.score(policy, rows, benchmark.details(rows) if len(rows) else {}))
    better = benchmark.higher_is_better
    context.write(Scores(scores=scores, higher_is_better=better, left_out=benchmark.left_out))
    print(*(f"{score.policy}: {score.metric} {score.mean}" for score in scores), sep="\n")


def _prepare(
    context: Context, config: EvaluateStep, logs: list[LogVersion], cameras: Cameras
) -> Benchmark:
    """Fixes the scenes, and notes where each lies for the report's leakage check."""
    data, roots = config.data, context.log_roots(config.data)
    kind: type[Benchmark] = imported(config.benchmark.target)
    benchmark = kind(config.benchmark, data.missing_camera, cameras)
    require_known_scores(benchmark)
    places = []
    for log in logs:
        before = len(benchmark.scenes)
        try:
            opened = read_with(data.sources[log.source].reader, log.checked_folder(roots))
            benchmark.add(opened)
        except UnusableLog as fault:
            benchmark.left_out[fault.reason] += 1
            print(f"Left out {log.name}: {fault}")
            continue
        drive, whole = opened.drive, Footprint.of(opened.drive)
        marks = log_id(log.name, data.reuse_log_names), log.name, log.digest, whole.motion
        for scene in islice(reversed(benchmark.scenes), len(benchmark.scenes) - before):
            stretch = benchmark.stretch_s(scene)
            track = track_of(drive, *stretch) if stretch else whole.track
            places.append((scene, *marks, whole.map_frame, track))
    columns = ["scene", "log_id", *LOG_COLUMNS]
    pd.DataFrame(places, columns=columns).to_parquet(context.out / PLACES_FILE)
    return benchmark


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
