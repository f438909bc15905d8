import numpy as np
import pandas as pd
import pytest
from scipy import stats

from roadworks.reporting.statistics import NotComparable, estimate, paired_difference


def rows(scores, logs=None):
    """From an array of (seed, scene). Each scene is a log of its own, unless `logs` says."""
    seed, scene = np.indices(np.shape(scores)).reshape(2, -1)
    log = scene if logs is None else logs[scene]
    columns = {"seed": seed, "log": log, "scene": scene, "score": np.ravel(scores)}
    return pd.DataFrame(columns | {"scorer": "made-up/1"})


def trial(rng, gain, seed_sd, log_sd, luck_sd):
    """Three seeds on 30 logs of 1 to 12 scenes. Each side suits some logs better than others."""
    logs = np.repeat(np.arange(30), rng.integers(1, 13, 30))
    difficulty = rng.normal(50, 10, len(logs))

    def side(mean):
        effects = rng.normal(mean, seed_sd, (3, 1)) + rng.normal(0, log_sd, 30)[logs]
        return rows(difficulty + effects + rng.normal(0, luck_sd, (3, len(logs))), logs)

    return side(0), side(gain)


@pytest.mark.parametrize(
    ("seed_sd", "log_sd", "luck_sd"),
    [(3, 1, 2), (0.1, 8, 2), (1.5, 5, 10), (0, 0, 20)],
    ids=["seeds dominate", "scenes dominate", "both count", "only luck"],
)
@pytest.mark.fault(number=6)
def test_the_interval_covers_the_truth(seed_sd, log_sd, luck_sd):
    rng = np.random.default_rng(0)
    trials = (trial(rng, 2, seed_sd, log_sd, luck_sd) for _ in range(300))
    found = [paired_difference(*sides, "score", True) for sides in trials]
    assert 0.92 <= np.mean([one.low <= 2 <= one.high for one in found]) <= 0.99


def test_with_one_seed_it_is_the_paired_t_interval_and_says_what_it_leaves_out():
    before, after = np.random.default_rng(0).normal(50, 5, (2, 1, 20))
    found = paired_difference(rows(before), rows(after), "score", True)
    expected = stats.ttest_rel(after[0], before[0]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)
    assert "Each side has one seed" in found.caveat


def test_where_only_seeds_differ_it_is_welchs_interval():
    before, after = np.array([50.0, 53, 49]), np.array([60.0, 52, 57, 66])
    found = paired_difference(
        *(rows(seeds[:, None] + np.arange(9)) for seeds in (before, after)), "score", True
    )
    expected = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)
    assert found.caveat is None


def test_wins_and_losses_follow_the_metrics_direction():
    found = paired_difference(rows([[5, 5, 5, 5]]), rows([[1, 2, 5, 6]]), "score", False)
    assert (found.mean, found.wins, found.losses) == (-1.5, 2, 1)


def test_one_log_gives_no_interval():
    table = rows([[1.0, 2.0]], logs=np.zeros(2))
    assert "one log" in paired_difference(table, table, "score", True).caveat
    assert estimate(table, "score") == (1.5, None, None, 2)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda table: table[table["scene"] != 1], "scene lists differ"),
        (lambda table: table.iloc[1:], "candidate has no score for 1 of 3"),
        (lambda table: table.iloc[:0], "candidate has no scenes"),
        (lambda table: table.assign(scorer="made-up/2"), "made-up/1 and made-up/2"),
    ],
)
@pytest.mark.fault(number=3)
def test_unlike_results_are_refused(spoil, reason):
    table = rows(np.ones((2, 3)))
    with pytest.raises(NotComparable, match=reason):
        paired_difference(table, spoil(table), "score", True)


def test_a_scores_own_interval_covers_seeds_and_stays_on_the_scale():
    found = estimate(rows(np.array([[90.0], [95.0], [100.0]]) + np.zeros(10)), "score")
    assert found[:3] == pytest.approx((95, 95 - stats.t.ppf(0.975, 2) * 5 / 3**0.5, 100))
