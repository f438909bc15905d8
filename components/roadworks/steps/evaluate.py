"""Scores each stage's checkpoints, the controls and any champion on one benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.driver.controls import CONTROLS
from roadworks.driver.neural import NeuralDriver
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import read_with
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.policies.checkpoint import read_provenance
from roadworks.reporting.statistics import estimate
from roadworks.scene.driving import Driver
from roadworks.settings import imported, module_of
from roadworks.steps.config import EvaluateStep
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link
from roadworks.store.code import code_identity
from roadworks.store.hashing import hash_json
from roadworks.store.results import TABLE_FILE, Score, Scores, result_part


@dataclass(frozen=True)
class _Contestant:
    policy: str
    seed: int | None
    inputs: dict[str, Link]
    driver: Callable[[], Driver]
    knows_rendered_images: bool = True
    modules: tuple[str, ...] = ()


def run(context: Context) -> None:
    config = context.config(EvaluateStep)
    logs = context.read("snapshot", Snapshot).having("eval")
    benchmark = _prepare(context, config, logs)
    contestants = list(_contestants(context, config)) if benchmark.scenes else []
    # Not this module's own closure: a change to the statistics must not repeat the rollouts.
    modules = [NeuralDriver.__module__, "roadworks.driver.controls", *context.task.modules]
    setup = {"benchmark": config.benchmark.identity(), "missing_camera": config.data.missing_camera}
    version = hash_json({log.name: log.digest for log in logs})

    tables = []
    for done, one in enumerate(contestants):
        context.progress = done / len(contestants)
        who = {"control": None if one.inputs else one.policy}
        code = code_identity([*modules, *one.modules])
        part = context.part("results", setup | who, {"logs": version, **one.inputs}, code)
        link = part.find_or_build(partial(_write_results, benchmark, one.driver)).link
        context.parts[result_part(one.policy, one.seed)] = link
        table = pd.read_parquet(context.store.open(link) / TABLE_FILE)
        table["out_of_domain"] = table["rendered"] & (not one.knows_rendered_images)
        tables.append(table.assign(policy=one.policy, seed=one.seed, scorer=benchmark.scorer))

    columns = ["policy", "seed", "scene", "log", "tags", "out_of_domain", benchmark.metric]
    table = pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)
    table = table.astype({"seed": "Int64"})
    table.to_parquet(context.out / TABLE_FILE)
    scores = [
        _score(config.name, benchmark, policy, table[table["policy"] == policy])
        for policy in (*config.stages, *config.controls)
    ]
    better = benchmark.higher_is_better
    context.write(Scores(scores=scores, higher_is_better=better, left_out=benchmark.left_out))
    print(*(f"{score.policy}: {score.metric} {score.mean}" for score in scores), sep="\n")


def _prepare(context: Context, config: EvaluateStep, logs: list[LogVersion]) -> Benchmark:
    data, roots = config.data, context.log_roots(config.data)
    benchmark: Benchmark = imported(config.benchmark.target)(config.benchmark, data.missing_camera)
    for log in logs:
        try:
            benchmark.add(read_with(data.sources[log.source].reader, log.checked_folder(roots)))
        except UnusableLog as fault:
            benchmark.left_out[fault.reason] += 1
            print(f"Left out {log.name}: {fault}")
    return benchmark


def _contestants(context: Context, config: EvaluateStep) -> Iterator[_Contestant]:
    # The champion gets rows but no score of this run. Its results have the key that they had
    # when it was the challenger, so it drives again only if the scenes or the scorer differ.
    contest = context.inputs.get("contest")
    checkpoints = list(contest.parts.items()) if contest else []
    for stage in config.stages:
        checkpoints += [(stage, link) for link in context.inputs[stage].parts.values()]
    for policy, link in checkpoints:
        folder = context.store.open(link)
        provenance = read_provenance(folder)
        yield _Contestant(
            policy,
            provenance.seed,
            inputs={"checkpoint": link},
            driver=partial(NeuralDriver.load, folder, config.device),
            knows_rendered_images="rendered" in provenance.trained_on,
            modules=(module_of(provenance.network.model.target),),
        )
    for control in config.controls:
        yield _Contestant(control, None, {}, CONTROLS[control])


def _write_results(benchmark: Benchmark, driver: Callable[[], Driver], out: Path) -> None:
    benchmark.table(driver(), out).to_parquet(out / TABLE_FILE)


def _score(name: str, benchmark: Benchmark, policy: str, rows: pd.DataFrame) -> Score:
    details = benchmark.details(rows) if len(rows) else {}
    by_seed = {seed: estimate(own, benchmark.metric).mean for seed, own in rows.groupby("seed")}
    return Score(
        benchmark=name,
        policy=policy,
        official=benchmark.official,
        metric=benchmark.metric,
        **estimate(rows, benchmark.metric)._asdict(),
        out_of_domain=bool(rows["out_of_domain"].any()),
        scorer=benchmark.scorer,
        by_seed=by_seed,
        details={key: None if pd.isna(value) else value for key, value in details.items()},
    )
