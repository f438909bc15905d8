"""What evaluations on logs share: their scenes, a result for each contestant, and the scores."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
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
from roadworks.store.results import CHAMPION, TABLE_FILE, JsonFile, Scores


class _SceneList(JsonFile):
    file_name = "scenes.json"
    count: int
    left_out: dict[str, int]


def _add_scenes(context: Context, benchmark: Measure, data: DataConfig) -> pd.DataFrame:
    """Fixes the scenes. Returns where each lies, for the report's leakage check."""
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
    print(f"Read {len(benchmark.scenes)} scenes from the logs.")
    return pd.DataFrame(places, columns=["scene", "log_id", *LOG_COLUMNS])


def score_all(
    context: Context,
    name: str,
    benchmark: Measure,
    data: DataConfig,
    everyone: Sequence[Contestant],
    write_results: Callable[[Contestant, Path], None],
    modules: Sequence[str],
    also_keyed: Mapping[str, Any] = {},
) -> None:
    """`write_results` runs unless the store has its table. `modules` are the code that it runs."""
    setup = {"benchmark": benchmark.config.identity(), "missing_camera": benchmark.missing_camera}
    setup |= {"cameras": list(benchmark.cameras)}
    logs = {"logs": hash_json({log.name: log.digest for log in _logs(context)})}
    # No log is read if the store has the list of scenes, and everyone's results.
    add_scenes = cache(partial(_add_scenes, context, benchmark, data))

    def write_list(out: Path) -> None:
        add_scenes().to_parquet(out / PLACES_FILE)
        scenes = _SceneList(count=len(benchmark.scenes), left_out=benchmark.left_out)
        (out / scenes.file_name).write_bytes(scenes.encoded())

    def write_for(one: Contestant, out: Path) -> None:
        add_scenes()
        write_results(one, out)

    listing = context.part("scenes", setup | {"data": data.identity()}, logs)
    listed = context.store.open(listing.find_or_build(write_list).link)
    shutil.copy(listed / PLACES_FILE, context.out)
    scenes = _SceneList.model_validate_json((listed / _SceneList.file_name).read_bytes())

    contestants, modules = everyone if scenes.count else [], [*modules, *context.task.modules]
    tables = []
    for done, one in enumerate(contestants):
        context.progress = done / len(contestants)
        who = {"driver": one.driver.identity()} if one.inputs else {"control": one.policy}
        code = code_identity([*modules, *one.modules])
        part = context.part("results", {**setup, **also_keyed, **who}, {**logs, **one.inputs}, code)
        link = part.find_or_build(partial(write_for, one)).link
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
    context.write(Scores(scores=scores, higher_is_better=better, left_out=scenes.left_out))
    print(*(f"{score.policy}: {score.metric} {score.mean}" for score in scores), sep="\n")


def _logs(context: Context) -> list[LogVersion]:
    return context.read("snapshot", Snapshot).having("eval")
