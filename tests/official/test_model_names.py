"""What MODEL names."""

import json
import shutil

import pytest

from roadworks.errors import UsageError
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.store.identity import Identity
from roadworks.store.results import Curves, Panel
from roadworks.store.runs import StepRecord, Task
from roadworks.tracking import model_uri
from roadworks_pipelines.cli.model_names import checkpoint_to_serve, checkpoints_to_evaluate

TUNING_LOSSES = {0: 0.5, 1: 0.2, 2: 0.3}


@pytest.fixture
def run(new_run):
    """Three seeds that have finished each stage but the first. `tuned` has a tuning panel."""
    stages = ("unfinished", "early", "tuned", "late")
    train = {"component": "roadworks.steps.train", "config": {}, "hashed_config": {}}
    tune = Task(name="tune", **train | {"component": "roadworks.steps.tune"}, inputs=["tuned"])
    run = new_run(tasks=[*(Task(name=stage, **train) for stage in stages), tune])

    def publish(name, file=None, parts=None, kind="made-up", **inputs):
        with run.store.draft() as folder:
            (folder / "name").write_text(name)
            if file:
                (folder / file.file_name).write_bytes(file.encoded())
            identity = Identity(kind=kind, config={"name": name}, inputs={}, code={})
            return run.store.publish(identity, folder, run.id, inputs, parts or {}).link

    tuning = LogVersion(name="val/log", source="logs", roles=("val",), digest="")
    cache = publish("cache", snapshot=publish("snapshot", Snapshot(logs=[tuning], rejected=[])))
    origin = {"kind": "checkpoint", "cache": cache, "start": publish("weights", kind="weights")}
    for stage in stages[1:]:
        parts = {
            f"seed-{seed}": publish(
                f"{stage} {seed}", Curves(seeds={seed: {"val/loss": {9: loss}}}), **origin
            )
            for seed, loss in TUNING_LOSSES.items()
        }
        run.note(stage, StepRecord(status="ran", artifact=publish(stage, parts=parts).path))
    panel = Panel(scenes=40, scores={0: 90, 1: 80, 2: 90})
    run.note("tune", StepRecord(status="ran", artifact=publish("tune", panel).path))
    new_run(config={"evaluated": {"name": "a later run, which `latest` passes over"}})
    return run


@pytest.mark.parametrize(
    ("name", "stage", "seeds", "served"),
    [
        ("latest", "late", [0, 1, 2], "late 1"),
        ("{id}:early", "early", [0, 1, 2], "early 1"),
        ("{id}:early:2", "early", [2], "early 2"),
        ("{id}:tuned", "tuned", [0, 1, 2], "tuned 2"),
    ],
)
def test_evaluation_takes_every_seed_and_serving_the_best(run, name, stage, seeds, served):
    name = name.format(id=run.id)
    adopted, _ = checkpoints_to_evaluate(run.store, name)
    assert adopted.name.startswith(f"{run.id}:{stage}")
    assert list(adopted.checkpoints) == [f"seed-{seed}" for seed in seeds]
    assert (checkpoint_to_serve(run.store, name) / "name").read_text() == served


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yesterday", "has no run yesterday"),
        ("latest:later", "has no stage later. It has: unfinished, early, tuned, late"),
        ("latest:unfinished", "has not finished unfinished"),
        ("latest:late:7", "has no seed 7. It has: seed-0, seed-1, seed-2"),
        ("latest:late:0:more", "has no seed 0:more"),
        ("no/such/folder", "is not a checkpoint"),
    ],
)
def test_a_bad_name_says_what_there_is(run, name, message):
    with pytest.raises(UsageError, match=message):
        checkpoints_to_evaluate(run.store, name)


def test_a_folder_or_a_registry_uri_enters_the_store_once(run, smoke_run, tmp_path, monkeypatch):
    folder = shutil.copytree(smoke_run[1]["checkpoints"]["posttrain/seed-0"], tmp_path / "copy")
    monkeypatch.setattr(model_uri, "_downloaded", lambda *_: folder)
    first, _ = checkpoints_to_evaluate(run.store, str(folder))
    second, _ = checkpoints_to_evaluate(run.store, "models:/driver/3")
    assert first.checkpoints == second.checkpoints
    original = json.loads((folder / "manifest.json").read_text())
    assert first.checkpoints["seed-0"].digest == original["digest"]

    (folder / "config.json").write_text("{")
    with pytest.raises(UsageError, match="Cannot read"):
        checkpoint_to_serve(run.store, str(folder))
