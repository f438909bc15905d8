"""What `gc` removes, in a folder and in S3."""

import time

import pytest

from roadworks.errors import UsageError
from roadworks.lineage.garbage import find_garbage, remove
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.store.runs import Run, RunRecord, StepRecord, Task
from roadworks.tracking.champions import Champion, History

DAY_S = 24 * 3600
STEPS = "step", "other"


@pytest.fixture
def store(place, tmp_path):
    return Store(StoreConfig(uri=place, scratch=str(tmp_path / "scratch")))


def made(store, run, kind, file="file", parts=(), **inputs):
    with store.draft() as folder:
        (folder / file).write_text(run if file != "file" else run + kind)
        identity = Identity(kind=kind, config={"run": run}, inputs={}, code={})
        parts = {str(number): part for number, part in enumerate(parts)}
        return store.publish(identity, folder, run, inputs, parts).link


def record(store, run_id, result=None, status="ran", age_days=100):
    tasks = [Task(name=name, component="c", config={}, hashed_config={}) for name in STEPS]
    fields = {"overrides": (), "config": {}, "tasks": tasks, "code_version": "1"}
    run = Run.create(store, RunRecord(id=run_id, created=time.time() - age_days * DAY_S, **fields))
    for name in STEPS:
        run.note(name, StepRecord(status=status, artifact=result and result.path))
    return run


def left(store):
    return {name.rpartition("/")[0] for name in store.files.listing("artifacts")}


def paths(*links):
    return {link.path.removeprefix("artifacts/") for link in links}


def test_what_a_kept_run_reused_stays_with_its_parts_and_inputs(store):
    data, log = made(store, "1", "data"), made(store, "1", "log")
    cache = made(store, "1", "cache", parts=[log], data=data)
    record(store, "1", old := made(store, "1", "score", cache=cache))
    record(store, "2", new := made(store, "2", "score", cache=cache))
    store.files.write("artifacts/score/key/killed-upload/file", b"no manifest")
    store.files.write("resume/key.safetensors", b"of a run long past")
    copies = [store.open(link) for link in (old, new)]

    remove(store, find_garbage(store, newest=1, days=30, named=[]))
    assert left(store) == paths(data, log, cache, new)
    assert [copy.exists() for copy in copies] == [False, True]
    assert store.files.listing("resume") == {}
    assert Run.open(store, "1").surviving_output("step") is None


def test_young_and_named_runs_stay_and_a_failed_one_can_go_on(store):
    record(store, "1", made(store, "1", "score"))
    record(store, "2", named := made(store, "2", "score"))
    record(store, "3", status="failed", age_days=1)
    finished_seed = made(store, "3", "seed")
    store.files.write("resume/key.safetensors", b"the other seed")
    remove(store, find_garbage(store, newest=0, days=30, named=["2"]))
    assert left(store) == paths(named, finished_seed)
    assert store.files.read("resume/key.safetensors")
    with pytest.raises(UsageError, match="no run 9"):
        find_garbage(store, newest=0, days=0, named=["9"])


def test_a_champion_stays_with_the_checkpoint_that_it_is_a_copy_of(store):
    data, weights = made(store, "1", "snapshot"), made(store, "1", "weights")
    cache = made(store, "1", "cache", snapshot=data)
    trained = made(store, "1", "checkpoint", "model.safetensors", cache=cache, start=weights)
    step = made(store, "1", "train", parts=[trained])
    copy = made(store, "1", "warm_start", "model.safetensors")
    record(store, "1", made(store, "1", "score"))
    champion = {"run": "0", "name": "a", "cache": "", "parent": None}
    History(store, "driver").crown(Champion(version=1, checkpoint=copy, snapshot=data, **champion))
    remove(store, find_garbage(store, newest=0, days=0, named=[]))
    assert left(store) == paths(data, weights, cache, trained, step, copy)


def test_nothing_goes_while_a_run_is_going_or_once_one_has_started(store):
    record(store, "1", old := made(store, "1", "score"))
    found_before = find_garbage(store, newest=0, days=0, named=[])
    record(store, "2", status="running", age_days=0)
    for garbage in (found_before, find_garbage(store, newest=0, days=0, named=[])):
        assert list(garbage.artifacts) == [old.path]
        with pytest.raises(UsageError, match=r"has started|run 2 may"):
            remove(store, garbage)
    assert left(store) == paths(old)


def test_a_run_that_lost_one_step_is_going_until_the_others_end(store):
    record(store, "1", made(store, "1", "score"))
    run = record(store, "2", status="running", age_days=0)
    run.note("step", StepRecord(status="failed", interrupted=True))
    with pytest.raises(UsageError, match="run 2 may"):
        remove(store, find_garbage(store, newest=0, days=0, named=[]))
    run.note("other", StepRecord(status="ran"))
    remove(store, find_garbage(store, newest=0, days=0, named=[]))
    assert not left(store)


def test_a_run_that_starts_during_the_last_deletions_keeps_its_copies(store, monkeypatch):
    record(store, "1", old := made(store, "1", "score"))
    store.open(old)
    delete_folder, opened = store.files.delete_folder, []

    def while_a_run_builds_the_same(folder):
        record(store, "2", status="running", age_days=0)
        opened.append(store.open(made(store, "1", "score")))
        delete_folder(folder)

    monkeypatch.setattr(store.files, "delete_folder", while_a_run_builds_the_same)
    remove(store, find_garbage(store, newest=0, days=0, named=[]))
    assert opened == [store.copy_of(old.digest)]
    assert (opened[0] / "file").exists()
