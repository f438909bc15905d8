import json
import shutil
import time
from pathlib import Path

import pytest
from mlflow import MlflowClient

from roadworks.store.results import Curves
from roadworks.store.runs import StepRecord


def statuses(shown):
    return {step: one.info.status for step, one in shown.items()}


def curve(lab, shown, key="train/loss/seed-0"):
    history = lab.client.get_metric_history(shown["pretrain"].info.run_id, key)
    return sorted((point.step, point.value) for point in history)


def test_a_parent_has_the_config_and_scores_and_a_child_for_each_step(lab):
    run = lab.finish(lab.start())
    shown = lab.mirror(run)
    parent = shown.pop("run")
    assert statuses(shown) == dict.fromkeys(run.steps(), "FINISHED")
    assert {one.data.tags["mlflow.parentRunId"] for one in shown.values()} == {parent.info.run_id}
    assert (parent.info.status, parent.info.run_name) == ("FINISHED", run.id)
    assert parent.data.params["lr"] == "0.1"
    assert parent.data.metrics == {"road/score": 70, "road/low": 60, "road/high": 80}
    files = {file.path for file in lab.client.list_artifacts(parent.info.run_id)}
    assert files == {"config.json", "report.html"}

    assert curve(lab, shown) == [(1, 3.0), (2, 2.0)]
    [picture] = lab.client.list_artifacts(shown["pretrain"].info.run_id, "seed-0")
    assert picture.path == "seed-0/predictions.png"
    details = shown["evaluate-road"].data.metrics
    assert details["road/posttrain/l2_1s"] == 0.5
    assert "road/posttrain/undefined" not in details


def test_data_leads_to_models_and_scores_also_through_reused_steps(lab):
    runs = [lab.finish(lab.start()) for _ in range(2)]
    for run, status in zip(runs, ("ran", "cached"), strict=True):
        shown, version = lab.mirror(run), run.output("snapshot").digest
        last, first = lab.models()
        training, scoring = shown["posttrain"], shown["evaluate-road"]
        assert training.data.tags["roadworks.status"] == status
        assert [one.dataset.digest for one in training.inputs.dataset_inputs] == [version]
        assert [one.model_id for one in training.inputs.model_inputs] == [first.model_id]
        assert [one.model_id for one in training.outputs.model_outputs] == [last.model_id]
        assert [one.model_id for one in scoring.inputs.model_inputs] == [last.model_id]
        [score] = [one for one in last.metrics if one.run_id == scoring.info.run_id]
        assert (score.key, score.value, score.dataset_digest) == ("road/score", 70, version)


def test_an_official_score_is_linked_to_its_own_scenes(lab):
    run = lab.finish(lab.start(official=True))
    [data] = lab.mirror(run)["evaluate-road"].inputs.dataset_inputs
    scenes = run.output("scenes-road").digest
    assert (data.dataset.name, data.dataset.digest) == ("road", scenes)
    assert [one.dataset_digest for one in lab.models()[0].metrics] == [scenes]


def test_a_reused_step_has_its_last_losses_and_a_model_that_leads_to_the_curves(lab):
    first, again = (lab.mirror(lab.finish(lab.start())) for _ in range(2))
    assert curve(lab, again) == [(2, 2.0)]
    [made] = again["pretrain"].outputs.model_outputs
    assert lab.client.get_logged_model(made.model_id).source_run_id == first["pretrain"].info.run_id


def test_a_reused_step_has_whole_curves_if_mlflow_never_saw_it_run(lab):
    lab.finish(lab.start())
    assert curve(lab, lab.mirror(lab.finish(lab.start()))) == [(1, 3.0), (2, 2.0)]


def everything(lab, run):
    shown = lab.shown(run)
    return (
        {step: one.to_proto() for step, one in shown.items()},
        curve(lab, shown),
        len(lab.models()),
    )


def test_mirroring_again_changes_nothing(lab):
    run = lab.finish(lab.start())
    lab.mirror(run)
    before = everything(lab, run)
    lab.mirror(run)
    assert everything(lab, run) == before


@pytest.mark.parametrize("call", ["log_batch", "log_artifact", "log_outputs", "set_terminated"])
def test_the_next_mirror_makes_up_for_one_that_was_cut_short(lab, monkeypatch, call):
    real, calls = getattr(MlflowClient, call), []

    def answer_is_lost(*arguments, **options):
        calls.append(real(*arguments, **options))
        if len(calls) == 2:
            raise ConnectionError

    monkeypatch.setattr(MlflowClient, call, answer_is_lost)
    run = lab.finish(lab.start())
    with pytest.raises(ConnectionError):
        lab.mirror(run)
    shown = lab.mirror(run)
    assert set(statuses(shown).values()) == {"FINISHED"}
    assert all(one.data.params for one in shown.values())
    assert curve(lab, shown) == [(1, 3.0), (2, 2.0)]
    assert len(shown["posttrain"].outputs.model_outputs) == 1


def test_a_retry_continues_the_same_runs(lab):
    run, now = lab.start(), time.time()
    live = Curves(seeds={0: {"train/loss": {1: 3.0}}})
    run.write("pretrain", live.file_name, live.encoded())
    run.note(
        "pretrain", StepRecord(status="failed", interrupted=True, error="Evicted.", started=now)
    )
    evicted = lab.mirror(run)
    assert statuses(evicted) == {"run": "KILLED", "pretrain": "KILLED"}
    assert evicted["pretrain"].data.tags["roadworks.error"] == "Evicted."
    assert curve(lab, evicted) == [(1, 3.0)]

    run.note("pretrain", StepRecord(status="running", started=now))
    assert statuses(lab.mirror(run)) == {"run": "RUNNING", "pretrain": "RUNNING"}

    done = lab.mirror(lab.finish(run))
    assert set(statuses(done).values()) == {"FINISHED"}
    assert all(done[step].info.run_id == one.info.run_id for step, one in evicted.items())
    assert not done["pretrain"].data.tags["roadworks.error"]
    assert curve(lab, done) == [(1, 3.0), (2, 2.0)]


@pytest.mark.parametrize(("last_word", "ending"), [("failed", "FAILED"), ("running", "KILLED")])
def test_a_run_that_ends_early_says_how(lab, last_word, ending):
    run = lab.start()
    run.note("pretrain", StepRecord(status=last_word, started=time.time()))
    assert lab.mirror(run)["run"].info.status == "RUNNING"  # other steps may still come
    assert statuses(lab.mirror(run, ended=True)) == {"run": ending, "pretrain": ending}


def test_a_step_that_is_stopped_for_anothers_fault_does_not_stay_running(lab):
    run = lab.start()
    run.note("pretrain", StepRecord(status="running", started=time.time()))
    lab.mirror(run)
    run.note("snapshot", StepRecord(status="failed"))
    run.note("pretrain", StepRecord(status="skipped"))
    shown = lab.mirror(run, ended=True)
    assert statuses(shown) == {"run": "FAILED", "snapshot": "FAILED", "pretrain": "KILLED"}


def test_long_values_and_odd_names_are_whole_in_the_config_file(lab, tmp_path):
    odd = {"exclude": ["x" * 100] * 100, "sources": {"fleet (new!)": 1}}
    parent = lab.mirror(lab.finish(lab.start(**odd)))["run"]
    assert parent.data.params["exclude"].startswith('["xxx')
    file = lab.client.download_artifacts(parent.info.run_id, "config.json", str(tmp_path))
    assert json.loads(Path(file).read_text()).items() >= odd.items()


@pytest.mark.parametrize("kind", ["checkpoint", "snapshot", "train"])
def test_a_run_whose_artifacts_are_partly_deleted_keeps_its_scores(lab, kind):
    run = lab.finish(lab.start())
    shutil.rmtree(lab.store.files.uri(f"artifacts/{kind}"))
    assert lab.mirror(run)["run"].data.metrics["road/score"] == 70
