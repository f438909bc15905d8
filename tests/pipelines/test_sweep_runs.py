"""One sweep, run on top of the smoke run's store."""

import shutil
from pathlib import Path

import pytest
from commands import SMOKE, Home, having
from mlflow import MlflowClient
from playwright.sync_api import sync_playwright

MARKUP = "<img src=x>"
SWEEP = f"""
broken:
  - model.encoder.backbone.name='{MARKUP}'
midtrained:
  - posttrain=null
nearer:
  - benchmarks.open-loop.horizon_s=3.5
no-past:
  against: midtrained
  overrides:
    - posttrain=null
    - observation.past_s=[]
"""
SHARED = (*SMOKE, "benchmarks=[open-loop]")


@pytest.fixture(scope="module")
def swept(smoke_run, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("swept"))
    shutil.copytree(smoke_run[0].path / "store", home.path / "store")
    (file := home.path / "mine.yaml").write_text(SWEEP)
    return home, home.json("run", *SHARED, f"sweep={file}", status=2)


def test_a_sweep_reuses_a_run_and_outlives_a_failed_variant(swept):
    outcome = swept[1]
    assert {"pretrain", "posttrain", "evaluate-open-loop"} <= set(having(outcome, "cached"))
    assert having(outcome, "failed") == ["broken-weights"]
    assert {"no-past-build-cache-0", "no-past-midtrain", "sweep"} <= set(having(outcome, "ran"))


def test_a_run_reuses_a_sweep(swept):
    plan = swept[0].json("plan", *SHARED, "posttrain=null", "observation.past_s=[]")
    assert all(step["reused"] for step in plan["steps"])


def test_a_plan_knows_what_a_sweep_has_done(swept):
    plan = swept[0].json("plan", *SHARED, f"sweep={swept[0].path}/mine.yaml")["steps"]
    due = {step["name"].partition("-")[0] for step in plan if not step["reused"]}
    assert due == {"broken", "sweep"}


def test_the_table_sets_each_last_stage_against_its_reference(swept, smoke_run):
    rows = {row["variant"]: row for row in swept[1]["sweep"]["rows"]}
    scores = [score for score in smoke_run[1]["scores"] if score["benchmark"] == "open-loop"]
    means = {score["policy"]: score["mean"] for score in scores}
    gain = rows["midtrained"]["difference"]
    assert gain["mean"] == pytest.approx(means["midtrain"] - means["posttrain"])
    assert gain["low"] < gain["mean"] < gain["high"]
    assert rows["no-past"]["difference"]["baseline"] == pytest.approx(means["midtrain"])
    assert rows["baseline"]["difference"] is rows["broken"]["score"] is None
    assert rows["nearer"]["difference"] is None
    assert "scene" in rows["nearer"]["problem"]
    assert "A step of it" in swept[0].call("status", swept[1]["run"]).stdout


def test_a_variant_is_a_run_of_its_own(swept, tmp_path):
    shutil.copytree(swept[0].path / "store", tmp_path / "store")
    home, name = Home(tmp_path), f"{swept[1]['run']}.no-past"
    variant = home.json("status", "latest.no-past")
    assert (variant["run"], variant["status"]) == (name, "succeeded")
    keys = {step["name"]: step["key"] for step in swept[1]["steps"]}
    own = {step["name"]: step["key"] for step in variant["steps"]}
    assert own["midtrain"] == keys["no-past-midtrain"] != keys["midtrain"]
    assert home.json("status", "latest.broken")["status"] == "failed"
    assert "It has: baseline, broken" in home.call("status", "latest.x", status=2).stderr
    again = home.json("evaluate", "latest.no-past")
    assert again["scores"] == variant["scores"]
    assert "Seed 0" in home.call("logs", name, "midtrain").stdout


def test_a_leaderboard_of_a_sweep_has_its_variants(swept):
    home, sweep = swept[0], swept[1]["run"]
    standings = home.json("leaderboard", sweep)["boards"][0]["standings"]
    names = {one["side"]["name"].removeprefix(sweep) for one in standings if one["side"]}
    assert names == {".baseline:posttrain", ".midtrained:midtrain", ".no-past:midtrain"}


def test_mlflow_shows_each_variant_as_a_run(swept):
    home, sweep = swept[0], swept[1]["run"]
    home.call("sync", sweep)
    client = MlflowClient(f"sqlite:///{home.path}/mlflow.db")
    experiment = client.get_experiment_by_name("roadworks").experiment_id
    parents = client.search_runs([experiment], "tags.`roadworks.step` = 'run'")
    shown = {run.info.run_name.removeprefix(sweep): run for run in parents}
    assert shown.keys() == {"", ".baseline", ".broken", ".midtrained", ".nearer", ".no-past"}
    assert shown[".no-past"].data.params["observation.past_s"] == "[]"
    last = swept[1]["sweep"]["rows"][-1]["score"]["mean"]
    assert shown[".no-past"].data.metrics["open-loop/ade_m"] == pytest.approx(last)
    assert "report.html" in [file.path for file in client.list_artifacts(shown[""].info.run_id)]


def test_the_page_shows_differences_and_keeps_overrides_as_text(swept):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(Path(swept[1]["report"]).as_uri())
        shown = page.locator("tr[data-variant=no-past] b").inner_text()
        assert MARKUP in page.locator("tr[data-variant=broken]").inner_text()
    expected = swept[1]["sweep"]["rows"][-1]["difference"]["mean"]
    assert float(shown) == pytest.approx(expected, abs=0.006)
