"""What evaluations on logs share: their scenes, a result for each contestant, and the scores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from roadworks.benchmarks.benchmark import Measure
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.config import DataConfig
from roadworks.logs.footprint import Footprint, track_of
from roadworks.logs.log import read_with
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.reporting.leakage import LOG_COLUMNS, PLACES_FILE, log_id
from roadworks.steps.contestants import Contestant, Scoring
from roadworks.steps.context import Context
from roadworks.store.code import code_identity
from roadworks.store.hashing import hash_json
from roadworks.store.results import CHAMPION, TABLE_FILE, Scores


def add_scenes(context: Context, benchmark: Measure, data: DataConfig) -> None:
    """Fixes the scenes, and notes where each lies for the report's leakage check."""
    roots = context.log_roots(data)
    places = []
    for log in _logs(context):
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


def score_all(
    context: Context,
    name: str,
    benchmark: Measure,
    everyone: Sequence[Contestant],
    write_results: Callable[[Contestant, Path], None],
    modules: Sequence[str],
    also_keyed: Mapping[str, Any] = {},
) -> None:
    """`write_results` runs unless the store has its table. `modules` are the code that it runs."""
    contestants, modules = everyone if benchmark.scenes else [], [*modules, *context.task.modules]
    setup = {"benchmark": benchmark.config.identity(), "missing_camera": benchmark.missing_camera}
    setup |= {"cameras": list(benchmark.cameras), **also_keyed}
    version = hash_json({log.name: log.digest for log in _logs(context)})

    tables = []
    for done, one in enumerate(contestants):
        context.progress = done / len(contestants)
        who = {"driver": one.driver.identity()} if one.inputs else {"control": one.policy}
        code = code_identity([*modules, *one.modules])
        part = context.part("results", setup | who, {"logs": version, **one.inputs}, code)
        link = part.find_or_build(partial(write_results, one)).link
        context.parts[one.name] = link
        table = pd.read_parquet(context.store.open(link) / TABLE_FILE)
        tables.append(one.labelled(table, benchmark.scorer))

    columns = ["policy", "seed", "scene", "log", "tags", "out_of_domain", "selector", "veto"]
    table = pd.concat(
        tables or [pd.DataFrame(columns=[*columns, benchmark.metric])], ignore_index=True
    )
    table = table.astype({"seed": "Int64"})
    table.to_parquet(context.out / TABLE_FILE)
    scoring = Scoring(name, benchmark.official, benchmark.metric, benchmark.scorer)
    scores = []
    for policy in dict.fromkeys(one.policy for one in everyone if one.policy != CHAMPION):
        rows = table[table["policy"] == policy]
        scores.append(scoring.score(policy, rows, benchmark.details(rows) if len(rows) else {}))
    better = benchmark.higher_is_better
    context.write(Scores(scores=scores, higher_is_better=better, left_out=benchmark.left_out))
    print(*(f"{score.policy}: {score.metric} {score.mean}" for score in scores), sep="\n")


def _logs(context: Context) -> list[LogVersion]:
    return context.read("snapshot", Snapshot).having("eval")
