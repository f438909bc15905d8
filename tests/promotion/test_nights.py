import shutil

import mlflow
import pandas as pd
import pytest
from drives import config

from roadworks.errors import UsageError
from roadworks.policies.checkpoint import load_network, read_provenance
from roadworks.store.hashing import hash_file
from roadworks.tracking.model_uri import checkpoint_folder
from roadworks_pipelines.cli.model_names import model_to_drive
from roadworks_pipelines.recipes import build_graph

ALL_GPU_STEPS = ["pretrain", "midtrain", "posttrain", "evaluate-dictated"]
OTHER_CHALLENGER, WARM = "posttrain.lr=1e-3", "promote.warm_start=true"


def test_three_nights_train_do_nothing_and_build_one_store(fleet, tmp_path):
    first = fleet.night(score=50)
    assert first.verdict.outcome == "accepted"
    assert first.gpu_steps == ALL_GPU_STEPS

    second = fleet.command(score=60)
    assert (second.verdict.outcome, second.gpu_steps) == ("unchanged", [])

    new_log = fleet.record("train", 2)
    third = fleet.night(score=70)
    assert third.built("build-cache-0") == [f"generated_train/{new_log.name}"]
    assert third.gpu_steps == ALL_GPU_STEPS
    assert third.built("evaluate-dictated") == ["midtrain/seed-0", "posttrain/seed-0"]
    assert third.verdict.comparisons["dictated"].baseline == 50
    assert "qualifies as version 2" in third.report
    card = fleet.history.card(2)
    assert "| 70.0 (70.0 to 70.0) | only one | 3 | +20.0 (+20.0 to +20.0), better |" in card
    assert "| train | 3 |" in card
    assert "| posttrain |" in card

    fourth = fleet.command(score=80)
    assert (fourth.verdict.outcome, fourth.gpu_steps) == ("unchanged", [])
    assert [one.run for one in fleet.history.champions] == [first.run.id, third.run.id]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{fleet.home}/mlflow.db")
        registered = mlflow.MlflowClient().get_model_version_by_alias(fleet.model, "champion")
        assert registered.description == card
        uri = f"models:/{fleet.model}@champion"
        folder = mlflow.artifacts.download_artifacts(uri, dst_path=str(tmp_path / "download"))
    assert load_network(folder).spec.model.kind == "transfuser"
    kept = checkpoint_folder(fleet.store, uri)
    assert kept == fleet.store.open(third.checkpoint())
    assert hash_file(tmp_path / folder / "model.safetensors") == hash_file(
        kept / "model.safetensors"
    )


def test_a_worse_challenger_is_refused(fleet):
    fleet.night(50)
    title = fleet.history.current
    # A built-in benchmark beside it, which has yet to score the champion.
    fleet.settings.remove("benchmarks.open-loop=null")
    night = fleet.night(40, "posttrain.lr=2e-3")
    assert "dictated: the challenger is significantly worse." in night.verdict.reasons
    assert "the challenger is significantly worse" in night.report
    assert "champion/seed-0" in night.built("evaluate-open-loop")
    assert night.verdict.comparisons["open-loop"].logs == 3
    assert (night.run.status(), fleet.history.champions) == ("succeeded", [title])
    assert fleet.night(40, "posttrain.lr=2e-3").gpu_steps == []


def test_a_champion_keeps_the_driver_with_which_it_won(fleet):
    fleet.night(50, "driver.veto=true")
    assert fleet.history.current.driver == {"veto": True}
    assert "veto" in fleet.history.card(1)
    name = f"models:/{fleet.model}@champion"
    assert model_to_drive(fleet.store, name, [])[1].changes == {"veto": True}
    assert not model_to_drive(fleet.store, name, ["driver.veto=false"])[1].changes

    night = fleet.night(60, "driver.euler_steps=3")  # the same checkpoint
    folder = fleet.store.open(night.run.output("evaluate-dictated").link)
    rows = pd.read_parquet(folder / "scenes.parquet")
    assert rows.groupby("policy")["veto"].all().to_dict() == {
        "champion": True,
        "midtrain": False,
        "posttrain": False,
    }
    assert night.gpu_steps == ["evaluate-dictated"]
    assert (night.verdict.outcome, fleet.history.current.driver) == ("accepted", {"euler_steps": 3})
    assert fleet.night(70, "driver.euler_steps=3").verdict.outcome == "unchanged"


def test_a_report_claims_no_promotion_that_has_yet_to_happen(fleet):
    night = fleet.night(50)
    assert "It is champion only if the step <code>promote</code>" in night.report
    assert "Promoted" not in night.report


def test_training_on_a_metric_marks_the_later_stages_too(fleet):
    night = fleet.night(50, "++midtrain.trained_on_metric_of=[sim-pdms]")
    assert "trained on the metric of sim-pdms" in fleet.history.card(1)
    assert (
        read_provenance(fleet.store.open(night.checkpoint("pretrain"))).trained_on_metric_of == ()
    )


def test_a_warm_start_trains_once_on_each_version_of_the_data(fleet):
    def start_of(night):
        return fleet.store.get(night.checkpoint("pretrain").path).inputs["start"].digest

    first = fleet.night(50, WARM)
    assert start_of(first) == first.run.output("weights").digest
    assert fleet.night(50, WARM).gpu_steps == []

    fleet.record("train", 3)
    third = fleet.night(60, WARM)
    assert start_of(third) == first.checkpoint().digest
    assert (third.verdict.outcome, fleet.history.current.parent) == ("accepted", 1)
    fourth = fleet.night(70, WARM)
    assert (fourth.verdict.outcome, fourth.gpu_steps) == ("unchanged", [])

    fleet.record("train", 4)
    fifth = fleet.night(0, WARM)
    assert (start_of(fifth), fifth.verdict.outcome) == (third.checkpoint().digest, "refused")
    assert fleet.night(0, WARM).gpu_steps == []


def test_the_scene_list_holds_while_evaluation_logs_come_and_go(fleet):
    fleet.night(50)
    fleet.record("test", 3)
    arrived = fleet.night(60, OTHER_CHALLENGER)
    comparison = arrived.verdict.comparisons["dictated"]
    assert (comparison.logs, comparison.baseline) == (3, 60)  # the champion has driven again

    shutil.rmtree(min((fleet.root / "logs/generated_test").iterdir()))
    assert "vanished" in fleet.night(60, OTHER_CHALLENGER).verdict.reasons[0]
    pinned_again = fleet.night(70, "posttrain.lr=3e-3", "promote.scene_list=second")
    assert pinned_again.verdict.outcome == "accepted"
    assert pinned_again.verdict.comparisons["dictated"].logs == 3


def test_a_log_that_the_champion_trained_on_has_no_say(fleet):
    moved = fleet.record("train", 2)
    fleet.night(50)
    moved.rename(fleet.root / "logs/generated_test/once-a-training-log")
    night = fleet.night(60, "promote.scene_list=second")
    assert len(fleet.history.scene_list("second").logs) == 4
    assert night.verdict.comparisons["dictated"].logs == 3


def test_a_failed_benchmark_is_a_refusal_in_the_report(fleet):
    night = fleet.night("not a number", "+benchmarks.dictated.options={version: 2}")
    assert night.run.step("evaluate-dictated").status == "failed"
    assert "dictated: its evaluation failed." in night.report
    assert (night.run.step("promote").status, fleet.history.champions) == ("ran", [])


@pytest.mark.parametrize("moment", ["verdict", "promote"])
def test_a_champion_crowned_during_a_run_is_not_replaced_unseen(fleet, moment):
    night = fleet.night(50, before={moment: lambda: fleet.night(50, OTHER_CHALLENGER)})
    said = night.run.step("promote").error or night.verdict.reasons[0]
    assert "champion" in said
    assert [one.run != night.run.id for one in fleet.history.champions] == [True]


def test_the_challenger_is_the_seed_with_the_lowest_validation_loss(fleet):
    night = fleet.night(50, "seeds=[0,1]")
    seed = int(night.verdict.challenger[-1])
    assert f"Seed {seed} has the lowest validation loss of 2 seeds." in night.verdict.notes
    assert fleet.history.current.checkpoint == night.checkpoint(seed=seed)


def test_the_steps_that_read_the_history_always_run_and_ask_for_no_gpu():
    full = "profile=full", "benchmarks=[sim-closed-loop]"
    steps = build_graph(config(*full, "promote.enabled=true", WARM)).steps
    uncached = [name for name, step in steps.items() if step.always_runs]
    assert uncached == ["warm-start", "contest", "verdict", "promote"]
    assert not any(steps[name].resources.gpus for name in uncached)
    assert list(steps)[-1] == "promote"
    assert not set(uncached) & build_graph(config(*full)).steps.keys()


@pytest.mark.parametrize(
    "overrides", [[WARM], ["promote.enabled=true", "benchmarks.sim-closed-loop=null"]]
)
def test_settings_that_cannot_promote_are_refused(overrides):
    with pytest.raises(UsageError, match=r"promote\."):
        config(*overrides)
