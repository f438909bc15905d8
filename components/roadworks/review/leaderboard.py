"""Ranks entrants on each benchmark, and across benchmarks."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any, get_args

from roadworks.errors import UsageError
from roadworks.lineage.entrant import Entrant, Result
from roadworks.reporting.published import published_on
from roadworks.reporting.statistics import NotComparable, by_seed
from roadworks.reporting.summaries import Board, Group, Leaderboard, Overall, Side, Standing
from roadworks.store.hashing import hash_json

_Field = dict[str, tuple[Side, Result]]
_RANKED: tuple[Group, ...] = ("ranked", "trained on the metric")
_SHARE_A_METRIC = (
    {"sim-pdms", "sim-epdms", "navsim-v1", "navsim-v2"},
    {"sim-closed-loop", "sim-reactive", "sim-reprojected", "alpasim-physical-ai", "alpasim-nuplan"},
    {"odyssey-nonreactive", "odyssey-reactive"},
)
_COLUMNS = (
    *("benchmark", "board", "group", "rank", "policy", "metric", "mean", "low", "high"),
    *("against_first", "scenes", "leaks", "seeds", "training_s"),
    *("official", "scorer", "options", "overrides", "source"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def trained_on_metric(side: Side, benchmark: str) -> bool:
    alike = next((names for names in _SHARE_A_METRIC if benchmark in names), {benchmark})
    return not alike.isdisjoint(side.trained_on_metric_of)


def leaderboard(entrants: Iterable[Entrant], page: Path) -> Leaderboard:
    """Equal checkpoints, driven alike, are one entrant: its oldest name and newest results."""
    sides: dict[frozenset[str], Side] = {}
    fields: dict[str, _Field] = defaultdict(dict)
    for entrant in sorted(entrants, key=lambda one: one.run.record.created):
        digests = [hash_json(entrant.driver), *(one.digest for one in entrant.checkpoints)]
        side = sides.setdefault(frozenset(digests), entrant.side)
        for name, result in entrant.results.items():
            # Those behind its mean: a policy gains no rank from having no score on a hard one.
            scenes = by_seed(result.rows, result.score.metric).dropna().index.tolist()
            terms = hash_json([name, result.score.scorer, result.protocol, scenes])
            fields[terms][side.name] = side, result
    if not fields:
        raise UsageError("No run has a score yet. `roadworks run` makes one.")
    # A benchmark's first board is its fullest, and of those the newest.
    fullest = sorted(
        fields.values(), key=lambda field: (len(field), _newest(field).run.id), reverse=True
    )
    boards = [_board(field) for field in fullest]
    boards.sort(key=lambda board: (not board.standings[0].score.official, board.benchmark))
    overall = list(_overall(boards))
    return Leaderboard(overall=overall, boards=boards, page=page, csv=page.with_suffix(".csv"))


def _newest(field: _Field) -> Result:
    return max((result for _, result in field.values()), key=lambda one: one.run.record.created)


def _board(field: _Field) -> Board:
    newest = _newest(field)
    name, better = newest.score.benchmark, newest.scores.higher_is_better

    def merit(result: Result) -> float:
        return (result.score.mean or 0) * (1 if better else -1)

    groups: dict[Group, list[tuple[Side, Result]]] = {group: [] for group in get_args(Group)}
    for side, result in sorted(field.values(), key=lambda entry: -merit(entry[1])):
        apart: Group = "trained on the metric" if trained_on_metric(side, name) else "ranked"
        groups["out of domain" if result.score.out_of_domain else apart].append((side, result))
    standings = []
    for group, members in groups.items():
        for side, result in members:
            standing = Standing(group=group, side=side, score=result.score, leaks=result.leaks)
            if group in _RANKED:
                standing.rank = 1 + sum(merit(other) > merit(result) for _, other in members)
            if group in _RANKED and result is not (first := members[0][1]):
                with suppress(NotComparable):  # as with an infinite error
                    standing.against_first = result.against(first)
            standings.append(standing)
    controls = [score for score in newest.scores.scores if not score.by_seed]
    return Board(
        benchmark=name,
        higher_is_better=better,
        standings=standings + [Standing(group="control", score=score) for score in controls],
        published=published_on(name) if newest.score.official else [],
    )


def _overall(boards: Sequence[Board]) -> Iterator[Overall]:
    """By mean rank, among those that are on every benchmark's first board that has a contest."""
    first = {board.benchmark: board for board in reversed(boards)}
    ranked = {
        name: {one.name: one for one in board.standings if one.group in _RANKED}
        for name, board in reversed(first.items())
    }
    contests = {name: field for name, field in ranked.items() if len(field) > 1}
    if len(contests) < 2:
        return
    groups: dict[Group, list[Side]] = {group: [] for group in _RANKED}
    for name, standing in next(iter(contests.values())).items():
        if standing.side and all(name in field for field in contests.values()):
            apart = any(field[name].group != "ranked" for field in contests.values())
            groups[_RANKED[apart]].append(standing.side)

    def rank_on(benchmark: str, side: Side, rivals: Sequence[Side]) -> int:
        sign, field = 1 if first[benchmark].higher_is_better else -1, contests[benchmark]
        own, *others = (sign * (field[one.name].score.mean or 0) for one in (side, *rivals))
        return 1 + sum(other > own for other in others)

    for group, sides in groups.items():
        means = {one.name: mean(rank_on(name, one, sides) for name in contests) for one in sides}
        for side in sorted(sides, key=lambda one: means[one.name]):
            yield Overall(
                group=group,
                rank=1 + sum(other < means[side.name] for other in means.values()),
                side=side,
                mean_rank=means[side.name],
                scores={name: field[side.name].score for name, field in contests.items()},
            )


def as_csv(table: Leaderboard) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in _rows(table))
    return text.getvalue()


def _rows(table: Leaderboard) -> Iterator[dict[str, Any]]:
    for one in table.overall:
        across = {"benchmark": "overall", "metric": "mean rank", "mean": one.mean_rank}
        yield vars(one) | across | _side_cells(one.side)
    for number, board in enumerate(table.boards, 1):
        where = {"benchmark": board.benchmark, "board": number}
        for standing in board.standings:
            cells = vars(standing.score) | vars(standing) | where | _side_cells(standing.side)
            against = standing.against_first
            yield cells | {"against_first": against.finding if against else None}
        yield from (vars(result) | where | {"group": "published"} for result in board.published)


def _side_cells(side: Side | None) -> dict[str, Any]:
    if side is None:
        return {}
    cells = {"policy": side.name, "seeds": len(side.seeds), "training_s": side.training_s}
    return cells | {"options": side.options, "overrides": " ".join(side.overrides)}


def _as_text(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
