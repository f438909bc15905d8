import csv
import shutil

import numpy as np
import pytest
from browser import opened

from roadworks.lineage.entrant import Entrant
from roadworks.reporting.pages import _without_markdown
from roadworks.review.leaderboard import leaderboard

FORMULA = '=HYPERLINK("x")<b>bold</b>'


def level(mean):
    return np.full((3, 24), float(mean))


def ranked(planter, *runs):
    entrants = [Entrant.named(planter.store, run) for run in runs]
    return leaderboard(entrants, planter.home.path / "page.html")


def test_the_page_and_the_csv_rank_runs_beside_published_results(planter):
    def run(mean, **options):
        tables = {"navsim-v1": planter.rows(level(mean))}
        return planter.run(tables, official=["navsim-v1"], **options) + ":posttrain"

    second, first = run(70, overrides=[FORMULA]), run(80)
    tuned = run(95, trained_on_metric_of=["sim-pdms"])
    printed = planter.home.call("leaderboard").stdout
    assert printed.index(first) < printed.index(second) < printed.index(tuned)

    reports = planter.home.path / "reports"
    with (reports / "leaderboard.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["benchmark"] == "navsim-v1"]
    assert [(row["group"], row["rank"], row["policy"], row["mean"]) for row in rows] == [
        ("ranked", "1", first, "80.0"),
        ("ranked", "2", second, "70.0"),
        ("trained on the metric", "1", tuned, "95.0"),
        ("published", "", "ReDrive", "91.0"),
        ("published", "", "Driving Made Simple", "87.9"),
    ]
    assert (rows[1]["overrides"], rows[1]["against_first"]) == (f"'{FORMULA}", "worse")

    with opened(reports / "leaderboard.html") as page:
        board = page.locator("[data-benchmark=navsim-v1]")
        assert board.locator("b").all_inner_texts() == ["80.0", "70.0", "95.0", "91.0", "87.9"]
        assert FORMULA in board.inner_text()
        assert "KE:SAI, 2026" in board.locator("[data-group=published]").first.inner_text()
        assert page.locator("[data-group=published]").count() == 2


def test_across_benchmarks_it_is_the_mean_rank_of_those_on_all(planter):
    def run(**means):
        tables = {name: planter.rows(level(mean)) for name, mean in means.items()}
        return planter.run(tables, lower=["c"])

    runs = run(a=1, b=1, c=1), run(a=3, b=3, c=3), run(a=2, b=0, c=2), run(a=9)
    overall = [(one.side.name, one.mean_rank) for one in ranked(planter, *runs).overall]
    assert overall == [
        (f"{runs[1]}:posttrain", pytest.approx(5 / 3)),
        (f"{runs[0]}:posttrain", 2),
        (f"{runs[2]}:posttrain", pytest.approx(7 / 3)),
    ]


def test_unlike_results_never_share_a_ranking(planter):
    rows = planter.rows
    runs = [
        planter.run({"navsim-v1": rows(level(1))}),
        planter.run({"navsim-v1": rows(level(2), out_of_domain=True)}),
        planter.run({"navsim-v1": rows(level(3), scorer="made-up/2")}),
        planter.run({"navsim-v1": rows(level(4)[:, 2:])}),
        planter.run({"navsim-v1": rows(level(5))}, logs="others"),
    ]
    boards = ranked(planter, *runs).boards
    assert [[(one.score.mean, one.rank) for one in board.standings] for board in boards] == [
        [(1, 1), (2, None)],
        [(5, 1)],
        [(4, 1)],
        [(3, 1)],
    ]
    assert not any(board.published for board in boards)


def test_a_mean_that_lacks_a_scene_is_not_ranked_with_whole_ones(planter):
    holed = level(9)
    holed[1, 0] = np.nan
    runs = [planter.run({"a": planter.rows(scores)}) for scores in (level(1), level(2), holed)]
    boards = ranked(planter, *runs).boards
    assert [[one.score.mean for one in board.standings] for board in boards] == [[2, 1], [9]]


def test_a_repeated_run_is_one_row_and_a_damaged_one_is_left_out(planter):
    original = planter.smoke.id
    planter.home.call("rerun", "latest", "report")
    planter.run({"open-loop": planter.rows(level(1))})
    for file in planter.home.path.glob("store/artifacts/planted/*/*/config.json"):
        shutil.rmtree(file.parent)
    boards = planter.home.json("leaderboard")["boards"]
    sides = [one["side"] for board in boards for one in board["standings"] if one["side"]]
    assert [side["name"] for side in sides] == [f"{original}:posttrain"] * 2
    assert sides[0]["training_s"] > 0


def test_a_name_in_a_model_card_stays_text():
    shown = _without_markdown("ade_m | <b>\n[a](b) __c__ $d$")
    assert shown == r"ade_m \| \<b\> \[a\](b) \_\_c\_\_ \$d\$"
