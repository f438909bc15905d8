import json
import time

import pytest

from roadworks.errors import UsageError
from roadworks.store.artifacts import FORMAT, Store
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.store.runs import Run, RunRecord, StepRecord, Task

RAN, FAILED = StepRecord(status="ran"), StepRecord(status="failed")


@pytest.fixture
def store(place, tmp_path):
    return Store(StoreConfig(uri=place, scratch=str(tmp_path / "scratch")))


def create(store, run_id, age_s=0):
    config = {"lr": 2e-05, "steps": 3}
    tasks = [Task(name=name, component="c", config=config, hashed_config={}) for name in "ab"]
    record = RunRecord(
        id=run_id,
        created=time.time() - age_s,
        overrides=(),
        config=config,
        tasks=tasks,
        code_version="1",
    )
    return Run.create(store, record)


def test_runs_are_found_by_id_and_by_age(store):
    with pytest.raises(UsageError, match="no runs yet"):
        Run.open(store, "latest")
    first, second = create(store, "1"), create(store, "2")
    store.files.write("runs/3/steps/a/log.txt", b"a folder without a record")
    assert Run.open(store, "1").record == first.record
    assert Run.open(store, "latest").record == second.record
    assert [run.id for run in Run.newest(store, 5)] == ["2", "1"]
    with pytest.raises(UsageError, match="no run 4"):
        Run.open(store, "4")
    with pytest.raises(UsageError, match="has no step c"):
        first.task("c")


def test_a_runs_status_follows_its_steps(store):
    run = create(store, "1")
    assert run.steps() == {"a": StepRecord(), "b": StepRecord()}
    run.note("a", RAN)
    for record, status in [
        (StepRecord(status="running", started=time.time()), "running"),
        (StepRecord(status="cached"), "succeeded"),
        (FAILED, "failed"),
        (StepRecord(status="failed", interrupted=True), "interrupted"),
    ]:
        run.note("b", record)
        assert Run.open(store, "1").steps() == {"a": RAN, "b": record}
        assert run.status() == status


def test_a_step_that_falls_silent_was_interrupted(store):
    run = create(store, "1", age_s=10**6)
    run.note("a", RAN)
    run.note("b", StepRecord(status="running", started=run.record.created, seconds=10**6))
    assert run.status() == "running"
    run.note("b", StepRecord(status="running", started=run.record.created, seconds=5))
    assert run.status() == "interrupted"


def test_a_reused_step_has_its_makers_result_and_log(store):
    maker, reuser = create(store, "1"), create(store, "2")
    with store.draft() as folder:
        made = store.publish(Identity(kind="k", config={}, inputs={}, code={}), folder, "1", {}, {})
    maker.write("a", "log.txt", b"made it")
    maker.note("a", StepRecord(status="ran", artifact=made.path))
    reuser.note("a", StepRecord(status="cached", artifact=made.path))
    assert (reuser.output("a"), reuser.log("a")) == (made, b"made it")
    assert (reuser.output("b"), reuser.log("b")) == (None, b"")
    store.files.delete(f"{made.path}/manifest.json")
    with pytest.raises(UsageError, match="is gone"):
        reuser.output("a")


def test_a_newer_format_is_refused(store):
    store.files.write("runs/1/run.json", json.dumps({"format": FORMAT + 1}).encode())
    with pytest.raises(UsageError, match="newer Roadworks"):
        Run.open(store, "1")
