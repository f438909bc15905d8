"""Scores one stage's checkpoints, and any champion, on one official benchmark."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial

import pandas as pd
from filelock import FileLock

from roadworks.benchmarks.official.adapter import Adapter
from roadworks.benchmarks.official.dispatch import Dispatcher, Launch, Ledger
from roadworks.benchmarks.official.local_launch import launch_locally
from roadworks.benchmarks.official.order import open_adapter
from roadworks.benchmarks.official.scene_list import SceneList, require_cameras
from roadworks.errors import RoadworksError, UsageError
from roadworks.lineage.seen_data import seen_data
from roadworks.reporting.statistics import estimate
from roadworks.settings import module_of
from roadworks.steps.config import OfficialStep
from roadworks.steps.contestants import Contestant, Scoring, cameras_of, trained_contestants
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link, unique_name
from roadworks.store.code import code_identity
from roadworks.store.results import TABLE_FILE, Scores

ALL_ROWS_FILE = "all-rows.parquet"
"""Beside the table, where the headline is a mean over something other than single scenes."""
GAPS_FILE = "gaps.json"
# Not the launch or the statistics: a change to those must not repeat days of rollouts.
_ROLLOUT_CODE = ("roadworks.driver.neural", "roadworks.benchmarks.official.rows")


def run(context: Context) -> None:
    config = context.config(OfficialStep)
    adapter, listed = open_adapter(config.benchmark), context.read(config.scenes_from, SceneList)
    ledgers = {
        one: _ledger(context, config, listed, one)
        for one in trained_contestants(context, [config.stage], config.driver)
    }
    require_cameras(adapter, listed.scenes, cameras_of(ledgers))
    if context.forced and not any(ledger.gaps() for ledger in ledgers.values()):
        for ledger in ledgers.values():
            ledger.clear()
    if any(ledger.gaps() for ledger in ledgers.values()):
        _drive(context, config, adapter, listed, list(ledgers.values()))
    _require_complete(context, {one.name: ledger for one, ledger in ledgers.items()})
    _write_results(context, config, adapter, listed, ledgers)


def _ledger(context: Context, config: OfficialStep, listed: SceneList, one: Contestant) -> Ledger:
    code = code_identity([*_ROLLOUT_CODE, module_of(config.benchmark.target), *one.modules])
    inputs: dict[str, Link | str] = {"scenes": listed.digest, **one.inputs}
    setup = config.benchmark.identity() | {"driver": one.driver.identity()}
    part = context.part("rollouts", setup, inputs, code)
    return Ledger(context.run, part.identity, listed.scenes, one.checkpoint, one.driver)


def _drive(
    context: Context,
    config: OfficialStep,
    adapter: Adapter,
    listed: SceneList,
    ledgers: list[Ledger],
) -> None:
    def show_progress() -> None:
        gaps = sum(len(ledger.gaps()) for ledger in ledgers)
        context.progress = 1 - gaps / len(ledgers) / len(listed.scenes)

    with _launcher(context, config) as launch:
        dispatcher = Dispatcher(context.task.name, config.benchmark, config.device, launch)
        if listed.references:
            # Never reused, since it is the installation of today that is in question.
            fresh = context.part("rollouts", {"check": unique_name()}, {}).identity
            dispatcher.fill(control := Ledger(context.run, fresh, listed.references, None))
            _require_known_scores(adapter, control)
        for ledger in ledgers:
            dispatcher.fill(ledger, show_progress)


@contextmanager
def _launcher(context: Context, config: OfficialStep) -> Iterator[Launch]:
    if context.run.record.backend != "local":
        from roadworks.benchmarks.official.job_launch import Jobs  # a laptop needs no client

        yield Jobs(context.run, context.task.name, config.policy_size).launch
        return
    # The scheduler takes this for a CPU step, so simulators that fill a GPU take turns here.
    turn = FileLock(context.store.scratch / "simulators.lock")
    with turn if config.benchmark.simulator.gpus else nullcontext():
        yield partial(launch_locally, context.run)


def _require_known_scores(adapter: Adapter, control: Ledger) -> None:
    if shortfall := control.shortfall():
        raise RoadworksError(f"The check of known_scores {shortfall}")
    found, config = control.table().groupby("scene")[adapter.metric].mean(), adapter.config
    for scene, known in config.known_scores.items():
        if abs(found[scene] - known) > config.known_score_tolerance:
            raise UsageError(
                f"Constant velocity scores {found[scene]:.2f} on {scene}, and not {known:g} as in "
                "known_scores. The simulator or one of its libraries has changed."
            )


def _require_complete(context: Context, ledgers: Mapping[str, Ledger]) -> None:
    gaps = {
        name: {scene.name: ledger.crashes.get(scene.name) for scene in ledger.gaps()}
        for name, ledger in ledgers.items()
    }
    context.run.write(context.task.name, GAPS_FILE, json.dumps(gaps, indent=1).encode())
    if short := [f"{name} {ledgers[name].shortfall()}" for name in gaps if gaps[name]]:
        raise RoadworksError(
            f"A partial run has no score. {short[0]} Running it again fills only the gaps."
        )


def _write_results(
    context: Context,
    config: OfficialStep,
    adapter: Adapter,
    listed: SceneList,
    ledgers: Mapping[Contestant, Ledger],
) -> None:
    benchmark = config.benchmark
    scorer = f"{benchmark.kind}@{benchmark.version}/{listed.digest[:8]}"
    tables, headlines, details = [], [], []
    for one, ledger in ledgers.items():
        assert ledger.link is not None
        context.parts[one.name] = ledger.link
        table = ledger.table()
        headline = _headline_rows(adapter, table)
        headline["trained_on_log"] = _trained_on(context, one, headline["log"])
        tables.append(one.labelled(table, scorer))
        headlines.append(one.labelled(headline, scorer))
        if one.policy == config.stage:
            details.append(adapter.details(table) | _without_trained(headline, adapter.metric))
            (extras := context.out / one.name).mkdir(parents=True)
            adapter.write_extras(ledger.kept(), extras)

    table, rows = (pd.concat(each, ignore_index=True) for each in (tables, headlines))
    rows.astype({"seed": "Int64"}).to_parquet(context.out / TABLE_FILE)
    if len(rows) != len(table):
        table.astype({"seed": "Int64"}).to_parquet(context.out / ALL_ROWS_FILE)
    scoring = Scoring(config.name, listed.official, adapter.metric, scorer)
    over_seeds = pd.DataFrame(details, dtype=float).mean(skipna=False).to_dict()
    score = scoring.score(config.stage, rows[rows["policy"] == config.stage], over_seeds)
    protocol = {"published_scenes": adapter.published_scenes, "navigation": adapter.navigation}
    context.write(Scores(scores=[score], higher_is_better=True, left_out={}, **protocol))
    print(f"{score.policy}: {score.metric} {score.mean}")


def _headline_rows(adapter: Adapter, table: pd.DataFrame) -> pd.DataFrame:
    """With the common columns, which an adapter that merges scenes need not carry along."""
    common = {"tags": None, "rendered": table["rendered"].any(), "navigation": adapter.navigation}
    rows = adapter.headline_rows(table)
    return rows.assign(**{name: value for name, value in common.items() if name not in rows})


def _trained_on(context: Context, one: Contestant, logs: pd.Series) -> pd.Series:
    """By the log's name. Null where the store does not know the checkpoint's data."""
    seen = seen_data(context.store, one.inputs.values())
    known = logs.isin(seen.by_name).astype("boolean")
    return known.where(known, pd.NA) if seen.gaps else known


def _without_trained(rows: pd.DataFrame, metric: str) -> dict[str, float]:
    if not (seen := rows["trained_on_log"].fillna(False)).any():
        return {}
    rest = estimate(rows[~seen], metric).mean
    return {
        "scenes_from_training_logs": rows.loc[seen, "scene"].nunique(),
        f"{metric}_without_them": math.nan if rest is None else rest,
    }
