import shutil

import numpy as np
import pytest
from browser import opened, played

from roadworks.lineage.entrant import Entrant
from roadworks.reporting.breakdown import Pair
from roadworks.reporting.statistics import NotComparable
from roadworks.review.comparison import _data, compare

MARKUP = '<img src=x onerror="document.title=1">[bold red]'
LEVEL = np.full((3, 24), 50.0)


def compared(planter, *runs, videos=0):
    baseline, candidate = (Entrant.named(planter.store, run) for run in runs)
    return compare(baseline, candidate, videos, planter.home.path / "page.html")


def test_two_stages_of_a_run_on_a_page_that_plays_their_videos(smoke_run, home):
    found = home.json("compare", "latest:midtrain", "latest", "--videos=1")
    means = {(one["benchmark"], one["policy"]): one["mean"] for one in smoke_run[1]["scores"]}
    assert found["settings"]["stages"] == "pretrain, midtrain → pretrain, midtrain, posttrain"
    assert found["data"] == {
        "baseline": 6,
        "candidate": 6,
        "added": [],
        "removed": [],
        "changed": [],
    }
    assert 0 < found["baseline"]["training_s"] < found["candidate"]["training_s"]
    with opened(found["page"]) as page:
        for name in ("sim-closed-loop", "open-loop"):
            change = means[name, "posttrain"] - means[name, "midtrain"]
            one = found["benchmarks"][name]
            assert one["difference"]["mean"] == pytest.approx(change)
            typed = sum(part["scenes"] for part in one["by_scene_type"].values())
            assert typed == one["difference"]["scenes"]
            shown = page.locator(f"[data-benchmark={name}] strong").inner_text()
            assert float(shown) == pytest.approx(change, abs=0.05)
        assert "Each side has one seed" in page.locator(".caveat").inner_text()
        assert played(page.locator("#open-loop video").first) > 2 * 640


def test_without_the_logs_the_figures_stand_and_the_videos_are_excused(planter):
    shutil.rmtree(planter.home.path / "store/artifacts/generate")
    found = compared(planter, "latest:midtrain", "latest", videos=1).benchmarks["open-loop"]
    assert found.warnings[-1].startswith("No videos: ")
    assert [scene.video for scene in found.changed_most] == [None] * len(found.changed_most) != []


def test_names_with_markup_stay_text(planter):
    names = {"log": MARKUP, "scene": [f"{MARKUP}{n}" for n in range(24)] * 3, "failure": MARKUP}
    runs = [
        planter.run({"a": planter.rows(scores, **names)}, overrides=[MARKUP])
        for scores in (LEVEL, LEVEL + 1)
    ]
    file = planter.home.path / "page.html"
    printed = planter.home.call("compare", *runs, "--videos=0", "-o", file).stdout
    assert printed.count(MARKUP) >= 2
    with opened(file) as page:
        assert page.locator("img").count() == 0
        for place in (".sides", "[data-failure]", "figcaption"):
            assert MARKUP in page.locator(place).first.inner_text()


def test_only_the_benchmarks_that_match_are_compared(planter):
    rows = planter.rows
    before = dict.fromkeys(("same", "scenes", "scorer", "alone"), rows(LEVEL))
    after = {
        "same": rows(LEVEL + 5),
        "scenes": rows(LEVEL[:, 2:]),
        "scorer": rows(LEVEL, scorer="made-up/2"),
    }
    found = compared(planter, planter.run(before), planter.run(after))
    assert {name: one.difference.finding for name, one in found.benchmarks.items()} == {
        "same": "better"
    }
    assert "scene lists differ" in found.refused["scenes"]
    assert "scorers differ" in found.refused["scorer"]
    assert "candidate has no score" in found.refused["alone"]


def test_other_logs_under_the_same_names_are_refused(planter):
    runs = [planter.run({"a": planter.rows(LEVEL)}, logs=digest) for digest in ("old", "new")]
    with pytest.raises(NotComparable, match="logs' digest old → new"):
        compared(planter, *runs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["latest:pretrain", "latest"], "has no score on any benchmark"),
        (["latest:nothing", "latest"], "has no stage nothing"),
        (["latest", "latest", "-o", "/dev/null/page.html"], "Cannot write"),
    ],
)
def test_a_mistake_gets_one_line(smoke_run, arguments, message):
    [line] = smoke_run[0].call("compare", *arguments, status=2).stderr.splitlines()
    assert message in line


def test_the_breakdown_finds_where_the_change_is(planter):
    types = ["turns"] * 4 + ["urban"] * 20
    after = LEVEL.copy()
    after[1:, :3], after[:, 10] = 0, 60
    failures = np.where(after.ravel() == 0, "offroad", None)
    pair = Pair(
        planter.rows(LEVEL, scene_type=types * 3),
        planter.rows(after, scene_type=types * 3, failure=failures),
        "score",
        higher_is_better=True,
    )
    by_type = {name: one.mean for name, one in pair.by_scene_type().items()}
    assert by_type == pytest.approx({"urban": 0.5, "turns": -25})
    offroad = pair.by_failure()["offroad"]
    assert (offroad.baseline, offroad.candidate) == pytest.approx((0, 100 * 6 / 72))
    changed = pair.changed_most(5)
    assert [(one.scene, one.better) for one in changed] == [
        ("scene0", False),
        ("scene10", True),
        ("scene2", False),
    ]
    assert (changed[0].candidate.seed, changed[0].candidate.failure) == (1, "offroad")


def test_the_data_difference_tells_added_removed_and_changed_logs():
    found = _data(
        {"kept": "1", "edited": "2", "old": "3"}, {"kept": "1", "edited": "4", "new": "5"}
    )
    assert (found.added, found.removed, found.changed) == (["new"], ["old"], ["edited"])
