from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from roadworks.errors import UsageError
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.reporting.config import PromotionRule
from roadworks.reporting.promotion import Match, judge
from roadworks.reporting.scene_list import admit
from roadworks.steps.contest import choose_seed
from roadworks.tracking.champions import SceneList

RULE = PromotionRule(primary="main", min_logs=10, scene_list="first")


def rows(scores):
    """From an array with a line per log."""
    return pd.DataFrame(
        {"log": f"log{log}", "scene": f"log{log}@{scene}", "score": score}
        | {"out_of_domain": False, "scorer": "made-up/1"}
        for (log, scene), score in np.ndenumerate(scores)
    )


def match(gain, logs=30, seed=0, higher_is_better=True, by_log=0.0):
    """Scenes differ far more than the two policies do."""
    rng = np.random.default_rng(seed)
    difficulty, noise = rng.normal(50, 20, (logs, 4)), rng.normal(0, 1, (logs, 4))
    change = gain + noise - noise.mean() if by_log == 0 else gain + rng.normal(0, by_log, (logs, 1))
    return Match("score", higher_is_better, rows(difficulty + change), rows(difficulty))


def objections(main, other=None):
    return judge({"main": main} | ({"other": other} if other else {}), RULE).objections


@pytest.mark.parametrize(
    ("main", "other", "expected"),
    [
        (match(1), match(0), []),
        (match(1), match(-0.05), []),
        (match(-1, higher_is_better=False), match(1), []),
        (match(0.05), match(5), ["main: the challenger is not significantly better."]),
        (match(-1), match(5), ["main: the challenger is significantly worse."]),
        (match(5), match(-1), ["other: the challenger is significantly worse."]),
        (
            match(5),
            match(1, higher_is_better=False),
            ["other: the challenger is significantly worse."],
        ),
    ],
)
def test_it_takes_a_win_on_the_primary_benchmark_and_no_loss_elsewhere(main, other, expected):
    assert objections(main, other) == expected


def test_a_tie_on_every_scene_keeps_the_champion():
    same = match(0).champion
    assert "not significantly better" in objections(Match("score", True, same, same))[0]


@pytest.mark.fault(number=6)
def test_scenes_are_paired_by_name_and_rollouts_averaged():
    plain = match(1)
    twice = [plain.challenger.assign(score=lambda t, by=by: t["score"] + by) for by in (-9, 9)]
    mixed = replace(plain, challenger=pd.concat(twice).sample(frac=1, random_state=0))
    expected, found = (judge({"main": one}, RULE).comparisons["main"] for one in (plain, mixed))
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high))
    assert found.low < found.mean == pytest.approx(1)


def test_an_equal_challenger_seldom_wins_though_a_logs_scenes_move_together():
    wins = sum(not objections(match(0, seed=seed, by_log=3)) for seed in range(100))
    assert wins <= 7


def test_a_few_logs_prove_nothing():
    assert "needs 10 logs" in objections(match(50, logs=9))[0]


def changed(table, column, value):
    return table.assign(**{column: table[column].where(table.index != 3, value)})


@pytest.mark.parametrize("side", ["challenger", "champion"])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda table: table.iloc[1:], "has no score for 1 of 120 scenes"),
        (lambda table: changed(table, "score", np.nan), "has no score for 1 of 120 scenes"),
        (lambda table: changed(table, "out_of_domain", True), "out of domain"),
        (lambda table: table.assign(scorer="made-up/2"), "the scorers differ"),
    ],
)
def test_unsound_results_on_any_benchmark_never_promote(side, spoil, reason):
    spoilt = replace(match(5), **{side: spoil(getattr(match(5), side))})
    [objection] = objections(match(5), spoilt)
    assert objection.startswith("other: ")
    assert reason in objection


def test_a_failed_benchmark_never_promotes():
    assert judge({"main": match(5), "other": None}, RULE).objections == [
        "other: its evaluation failed."
    ]


def test_the_first_challenger_need_only_be_sound():
    first = replace(match(-50, logs=2), champion=None)
    assert objections(first) == []
    assert objections(replace(first, challenger=changed(first.challenger, "out_of_domain", True)))
    assert objections(replace(first, challenger=first.challenger.iloc[:0]))


PINNED = SceneList(name="first", logs={"x_test/a": "1", "x_test/b": "2"})


def log(name, digest="0", *roles):
    return LogVersion(name=name, source="logs", roles=roles or ("train",), digest=digest)


def test_a_log_that_arrives_later_has_no_say():
    admission = admit(PINNED, PINNED.logs | {"x_test/c": "3"}, [], [])
    assert (admission.barred, admission.objections) == ({"x_test/c"}, [])


@pytest.mark.parametrize("today", [{"x_test/a": "1"}, {"x_test/a": "1", "x_test/b": "other"}])
def test_a_pinned_log_must_stay_as_it_was(today):
    [objection] = admit(PINNED, today, [], []).objections
    assert "x_test/b" in objection


@pytest.mark.parametrize(
    ("seen", "reuse_log_names", "barred"),
    [
        (log("x_train/renamed", "2"), [], {"x_test/b"}),
        (log("x_train/b", "converted again"), [], {"x_test/b"}),
        (log("x_train/b", "another drive"), ["x"], set()),
        (log("y_train/b", "another drive"), [], set()),
    ],
)
def test_a_log_that_was_trained_on_has_no_say(seen, reuse_log_names, barred):
    assert admit(PINNED, PINNED.logs, [seen], reuse_log_names).barred == barred


def snapshot(*logs):
    return Snapshot(logs=list(logs), rejected=[])


def test_the_seed_is_chosen_on_validation_logs_that_are_not_scored():
    losses = {0: 0.5, 1: 0.3, 2: 0.4}
    apart = snapshot(log("x_val/a", "1", "val"), log("x_test/b", "2", "eval"))
    shared = snapshot(log("x_val/a", "1", "val", "eval"), log("x_test/b", "2", "eval"))
    assert choose_seed(losses, apart)[0] == 1
    assert choose_seed(losses, shared)[0] == 0


def test_one_diverged_seed_stops_the_others_too():
    with pytest.raises(UsageError, match="Seed 1 has diverged"):
        choose_seed({0: 0.5, 1: float("nan")}, snapshot())
