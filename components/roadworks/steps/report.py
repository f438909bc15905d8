"""Writes the run's page. A benchmark that failed is shown as missing."""

from collections.abc import Iterator, Mapping
from itertools import chain

import pandas as pd

from roadworks.lineage.seen_data import seen_data
from roadworks.reporting.leakage import NEAR_M, PLACES_FILE, check
from roadworks.reporting.report import BenchmarkResult, Report, Training, Video
from roadworks.steps.config import ReportStep
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link
from roadworks.store.leaks import Leakage
from roadworks.store.results import (
    PREDICTIONS_FILE,
    REPORT_FILE,
    TABLE_FILE,
    Curves,
    DataCounts,
    Scores,
    Verdict,
    result_part,
)


def run(context: Context) -> None:
    config = context.config(ReportStep)
    checkpoints = {stage: context.inputs[stage].parts for stage in config.stages}
    snapshot = context.inputs.get("snapshot")
    results = {
        name: _result(context, step) if step in context.inputs else None
        for name, step in config.benchmarks.items()
    }
    context.write(leakage := _leakage(context, config, results))
    report = Report(
        title=config.title,
        data_version=snapshot.digest if snapshot else None,
        training=_training(context, checkpoints) if "index-cache" in context.inputs else None,
        benchmarks=results,
        leakage=leakage,
        checkpoints={
            f"{stage}/{seed}": link.digest
            for stage, parts in checkpoints.items()
            for seed, link in parts.items()
        },
        verdict=context.read("verdict", Verdict) if "verdict" in context.inputs else None,
    )
    (context.out / REPORT_FILE).write_text(report.html(), encoding="utf-8")


def _leakage(
    context: Context, config: ReportStep, results: Mapping[str, BenchmarkResult | None]
) -> Leakage:
    stages = (context.inputs[stage].parts.values() for stage in config.stages)
    seen, found = seen_data(context.store, chain.from_iterable(stages)), {}
    for name, result in results.items():
        if result is not None:
            file = context.store.open(context.inputs[config.benchmarks[name]].link) / PLACES_FILE
            places = pd.read_parquet(file) if file.exists() else None
            found[name] = check(seen, result.table, result.scores.scores, places)
    return Leakage(training_logs=len(seen.logs), near_m=NEAR_M, gaps=seen.gaps, benchmarks=found)


def _training(context: Context, checkpoints: Mapping[str, Mapping[str, Link]]) -> Training:
    links = {stage: list(parts.values()) for stage, parts in checkpoints.items()}
    return Training(
        counts=context.read("index-cache", DataCounts),
        curves={stage: _curves(context, seeds) for stage, seeds in links.items()},
        predictions_png=context.store.read(list(links.values())[-1][0], PREDICTIONS_FILE),
    )


def _curves(context: Context, checkpoints: list[Link]) -> Curves:
    files = (context.store.read(link, Curves.file_name) for link in checkpoints)
    each = [Curves.model_validate_json(file).seeds for file in files]
    return Curves(seeds={seed: named for seeds in each for seed, named in seeds.items()})


def _result(context: Context, step: str) -> BenchmarkResult:
    table = pd.read_parquet(context.store.open(context.inputs[step].link) / TABLE_FILE)
    scores = context.read(step, Scores)
    return BenchmarkResult(scores, table, list(_videos(context, step, table, scores)))


def _videos(context: Context, step: str, table: pd.DataFrame, scores: Scores) -> Iterator[Video]:
    """Those of the last stage's first seed."""
    if "video" not in table or (filmed := table.dropna(subset="video")).empty:
        return
    filmed = filmed[filmed["policy"] == filmed["policy"].iloc[-1]]
    metric = scores.scores[0].metric
    seeds = filmed["seed"].fillna(0)
    for row in filmed[seeds == seeds.min()].to_dict("records"):
        part = context.inputs[step].parts[result_part(row["policy"], row["seed"])]
        endings = [row[why] for why in ("failure", "out_of_range") if pd.notna(row.get(why))]
        outcome = endings[0].replace("_", " ") if endings else f"{metric} {row[metric]:.0f}"
        yield Video(row["scene"], outcome, context.store.read(part, row["video"]))
