"""The rule by which a challenger replaces the champion."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadworks.reporting.config import PromotionRule
from roadworks.reporting.statistics import paired_difference
from roadworks.store.results import Difference


@dataclass(frozen=True)
class Match:
    """One benchmark's rows on the pinned scenes."""

    metric: str
    higher_is_better: bool
    challenger: pd.DataFrame
    champion: pd.DataFrame | None
    """None while there is no champion."""


class Judgement(NamedTuple):
    objections: list[str]
    """The challenger wins if there are none."""
    comparisons: dict[str, Difference]


def judge(matches: Mapping[str, Match | None], rule: PromotionRule) -> Judgement:
    """A match is None where the evaluation failed."""
    objections, comparisons = [], {}
    for name, match in matches.items():
        faults = ["its evaluation failed"] if match is None else list(_faults(match))
        if match is not None and match.champion is not None and not faults:
            comparisons[name] = paired_difference(
                match.champion, match.challenger, match.metric, match.higher_is_better
            )
            faults = list(_shortfalls(comparisons[name], name == rule.primary, rule.min_logs))
        objections += [f"{name}: {fault}." for fault in faults]
    return Judgement(objections, comparisons)


def _faults(match: Match) -> Iterator[str]:
    """What makes the results unfit to judge by, whatever they say."""
    sides = {"challenger": match.challenger, "champion": match.champion}
    tables = {side: rows for side, rows in sides.items() if rows is not None}
    scenes = {scene for rows in tables.values() for scene in rows["scene"]}
    if not scenes:
        yield "it scored none of the pinned logs"
        return
    for side, rows in tables.items():
        undefined = rows.loc[~np.isfinite(rows[match.metric].astype(float)), "scene"]
        if lacking := scenes.difference(rows["scene"]).union(undefined):
            yield f"the {side} has no score for {len(lacking)} of {len(scenes)} scenes"
        if rows["out_of_domain"].any():
            yield f"the {side}'s score is out of domain"
    if len(scorers := {scorer for rows in tables.values() for scorer in rows["scorer"]}) > 1:
        yield f"the scorers differ ({', '.join(sorted(scorers))})"


def _shortfalls(comparison: Difference, is_primary: bool, min_logs: int) -> Iterator[str]:
    if comparison.logs < min_logs:
        yield f"a comparison needs {min_logs} logs (promote.min_logs), and has {comparison.logs}"
    elif comparison.finding == "worse":
        yield "the challenger is significantly worse"
    elif is_primary and comparison.finding != "better":
        yield "the challenger is not significantly better"
