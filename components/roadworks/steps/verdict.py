"""Decides whether the challenger replaces the champion. Only `promote` acts on it."""

from collections.abc import Iterable

import pandas as pd

from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.reporting.config import VerdictStep
from roadworks.reporting.promotion import Match, judge
from roadworks.reporting.scene_list import admit
from roadworks.steps.contest import Contest
from roadworks.steps.context import Context
from roadworks.store.results import (
    CHAMPION,
    TABLE_FILE,
    Difference,
    Scores,
    Verdict,
    result_part,
    seed_part,
)
from roadworks.tracking.champions import Champion, History, SceneList


def run(context: Context) -> None:
    config, contest = context.config(VerdictStep), context.read("contest", Contest)
    history, rule = History(context.store, config.model), config.rule
    champion, challenger = history.current, _challenger(context, history, contest.seed)
    title = champion.version if champion else None

    logs = {log.name: log.digest for log in context.read("snapshot", Snapshot).having("eval")}
    pinned = history.scene_list(rule.scene_list) or SceneList(name=rule.scene_list, logs=logs)
    ancestors = [*history.ancestry(champion), *history.ancestry(history.version(challenger.parent))]
    scenes = admit(pinned, logs, _trained_on(context, ancestors), config.reuse_log_names)

    comparisons: dict[str, Difference] = {}
    if champion and champion.is_same_as(challenger.checkpoint, challenger.driver):
        outcome, reasons = "unchanged", [f"The challenger is the champion, version {title}."]
    elif contest.champion != title:
        outcome, reasons = "refused", [f"Version {title} became champion during this run."]
    else:
        matches = {
            name: _match(context, step, contest, scenes.barred) if step in context.inputs else None
            for name, step in config.benchmarks.items()
        }
        objections, comparisons = judge(matches, rule)
        outcome, reasons = "refused", scenes.objections + objections
        if not reasons:
            beats = f"The challenger is better on {rule.primary}, and worse on no benchmark."
            first = "There is no champion yet, and the challenger's results are sound."
            outcome, reasons = "accepted", [beats if champion else first]
            context.write(challenger)

    context.write(pinned)
    context.write(
        Verdict(
            model=config.model,
            outcome=outcome,
            reasons=reasons,
            notes=[contest.why_this_seed, *scenes.notes],
            challenger=challenger.name,
            champion=title,
            primary=rule.primary,
            comparisons=comparisons,
        )
    )
    print(f"{outcome.capitalize()}.", *reasons)


def _challenger(context: Context, history: History, seed: int) -> Champion:
    """As it would enter the history."""
    stage, inputs = context.config(VerdictStep).stage, context.inputs
    parent = history.with_digest(inputs["warm-start"].digest) if "warm-start" in inputs else None
    return Champion(
        version=len(history.champions) + 1,
        run=context.run.id,
        name=result_part(stage, seed),
        checkpoint=inputs[stage].parts[seed_part(seed)],
        snapshot=inputs["snapshot"].link,
        cache=inputs["index-cache"].digest,
        parent=parent.version if parent else None,
        driver=context.config(VerdictStep).driver.changes,
    )


def _trained_on(context: Context, champions: Iterable[Champion]) -> Iterable[LogVersion]:
    for link in {champion.snapshot for champion in champions}:
        snapshot = Snapshot.model_validate_json(context.store.read(link, Snapshot.file_name))
        yield from snapshot.having("train")


def _match(context: Context, step: str, contest: Contest, barred: set[str]) -> Match:
    table = pd.read_parquet(context.store.open(context.inputs[step].link) / TABLE_FILE)
    table, scores = table[~table["log"].isin(barred)], context.read(step, Scores)
    stage = table[table["policy"] == context.config(VerdictStep).stage]
    return Match(
        metric=scores.scores[0].metric,
        higher_is_better=scores.higher_is_better,
        challenger=stage[stage["seed"] == contest.seed],
        champion=table[table["policy"] == CHAMPION] if contest.champion else None,
    )
