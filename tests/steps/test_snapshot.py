"""The steps from `list-logs` to `snapshot`, as a recipe lays them out."""

import os
import shutil
import time
from pathlib import Path

import pytest
from data_roots import TOWN_MAP, put_log, put_logs

from roadworks.errors import UsageError
from roadworks.logs import hasher
from roadworks.logs.versions import Snapshot
from roadworks.steps import list_logs
from roadworks.steps.__main__ import execute
from roadworks.store.artifacts import Store
from roadworks.store.files import open_files
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.launching import first_launch

PICTURE = "logs/city_train/0/camera/0.jpg"


def fill(place):
    for name in [*(f"city_train/{number}" for number in range(8)), "city_val/x"]:
        put_log(place, name, "town")
    for name in (TOWN_MAP, "logs/city_train/half-1/a", "logs/city_train/half-2/a"):
        open_files(place).write(name, b"some bytes")
    return place


@pytest.fixture
def folder(tmp_path):
    return fill(str(tmp_path / "data"))


@pytest.fixture
def hashed(monkeypatch):
    """The content of each file that is hashed."""
    contents, hash_file = [], hasher.hash_file
    monkeypatch.setattr(
        hasher, "hash_file", lambda path: contents.append(path.read_bytes()) or hash_file(path)
    )
    return contents


@pytest.fixture
def snapshot(tmp_path):
    def take(root, *overrides, force=None, after_step=lambda name: None):
        data = ["data=logs", f"data.root={root}"] if root else []
        store = [f"store.uri={tmp_path / 'store'}", f"store.scratch={tmp_path / 'scratch'}"]
        config = compose_config(["profile=smoke", *data, *store, *overrides])
        launch = first_launch(config, [], force)
        run = launch.record(Store(config.store))
        for task in run.record.tasks:
            if "snapshot" in launch.graph.downstream([task.name]):
                execute(run, task, cpus=1)
                after_step(task.name)
        return run

    return take


def version(run):
    return run.output("snapshot").digest


def content(run):
    return Snapshot.of(run.store, run.output("snapshot"))


def names(run):
    return [log.name for log in content(run).logs]


def test_a_copy_has_the_same_version_wherever_it_is(snapshot, folder, place):
    (Path(folder) / "logs/city_train/empty").mkdir()
    original = version(snapshot(folder))
    open_files(place).upload(Path(shutil.copytree(folder, f"{folder}-copy")), "copy")
    assert version(snapshot(f"{place}/copy")) == original


def test_the_number_of_shards_changes_nothing(snapshot, folder):
    runs = [
        snapshot(folder, f"cache.shards={shards}", f"store.uri={folder}-store-{shards}")
        for shards in (1, 3, 12)
    ]
    assert len({version(run) for run in runs}) == 1
    assert (len(names(runs[0])), len(content(runs[0]).rejected)) == (9, 2)
    shares = [Snapshot.of(runs[1].store, runs[1].output(f"hash-logs-{n}")).logs for n in range(3)]
    assert max(map(len, shares)) < sum(map(len, shares)) == 9


def test_one_byte_changes_the_version_even_with_the_time_put_back(snapshot, folder):
    before, picture = version(snapshot(folder)), Path(folder, PICTURE)
    status = picture.stat()
    time.sleep(0.02)  # a disk's clock ticks only every few milliseconds
    with picture.open("r+b") as file:
        file.write(b"P")
    os.utime(picture, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert version(snapshot(folder)) != before


def test_unchanged_files_are_not_hashed_again(snapshot, place, hashed):
    first = snapshot(fill(place))
    assert hashed.count(b"pixels") == 9
    hashed.clear()
    again = snapshot(place)
    assert {step.status for step in again.steps().values()} == {"cached", "pending"}
    open_files(place).write(PICTURE, b"Pixels")
    assert version(snapshot(place, "cache.shards=5")) != version(first)
    assert hashed == [b"Pixels"]


def test_only_a_new_log_is_downloaded(snapshot, bucket, s3_requests, tmp_path):
    snapshot(fill(bucket))
    put_log(bucket, "city_train/new", "town")
    s3_requests.clear()
    assert "city_train/new" in names(snapshot(bucket))
    fetched = {path.rpartition("/logs/")[2] for kind, path in s3_requests if kind == "GetObject"}
    assert fetched == {"city_train/new/sync.arrow", "city_train/new/camera/0.jpg"}
    assert not any((tmp_path / "scratch/drafts").iterdir())


def test_a_forced_shard_trusts_no_memory(snapshot, folder, hashed):
    snapshot(folder, "cache.shards=1")
    hashed.clear()
    snapshot(folder, "cache.shards=1", force="hash-logs")
    assert hashed.count(b"pixels") == 9


def test_logs_that_arrive_during_a_run_wait_for_the_next(snapshot, folder):
    run = snapshot(folder, after_step=lambda name: put_logs(folder, f"city_train/after-{name}"))
    assert len(names(run)) == 9
    assert len(names(snapshot(folder))) == 9 + 4


def test_a_list_is_kept_under_its_own_key(snapshot, folder, monkeypatch):
    with monkeypatch.context() as patch:
        step = list_logs.run
        patch.setattr(list_logs, "run", lambda it: put_logs(folder, "city_train/late") or step(it))
        snapshot(folder)
    shutil.rmtree(Path(folder, "logs/city_train/late"))
    assert "city_train/late" not in names(snapshot(folder))


def test_an_evaluation_log_is_refused_for_training_until_it_is_excluded(snapshot, folder):
    shutil.copytree(Path(folder, "logs/city_val/x"), Path(folder, "logs/city_train/copy"))
    with pytest.raises(UsageError, match="city_train/copy is a copy of the evaluation log"):
        snapshot(folder)
    assert len(names(snapshot(folder, "data.sources.logs.exclude=[copy]"))) == 9


def test_an_evaluation_logs_name_is_refused_unless_the_dataset_reuses_names(snapshot, folder):
    put_log(folder, "city_train/x", "town")
    with pytest.raises(UsageError, match="city_train/x has the name") as caught:
        snapshot(folder)
    advised = str(caught.value).split()[-1].rstrip(".")
    assert "city_train/x" in names(snapshot(folder, advised))


def test_editing_the_list_of_excluded_logs_makes_a_new_version(snapshot, place):
    override = f"data.sources.logs.exclude_file={fill(place)}/skip.txt"
    for number in (1, 2):
        open_files(place).write("skip.txt", str(number).encode())
        rejected = content(snapshot(place, override)).rejected
        assert [one.log for one in rejected if "excluded" in one.reason] == [f"city_train/{number}"]


def test_generated_logs_get_the_digests_that_hashing_would_give(snapshot, folder, hashed):
    world = [f"world.{split}_scenes=1" for split in ("train", "val", "test")]
    run = snapshot(None, *world)
    assert hashed == []
    copy = run.store.open(run.output("generate").link)
    as_logs = snapshot(copy, "data.sources.logs.eval=[generated_test]")
    digests = [{log.name: log.digest for log in content(one).logs} for one in (run, as_logs)]
    assert digests[0] == digests[1]
    own = f"+data.sources.own={{root: '{folder}', train: [city_train]}}"
    assert len(names(snapshot(None, *world, own))) == 3 + 8


def test_real_logs_raise_no_false_alarm(snapshot, test_data):
    root = test_data / "real-logs"
    logs = [*root.glob("logs/*_train/*/sync.arrow"), *root.glob("logs/*_val/*/sync.arrow")]
    assert len(names(snapshot(root))) == len(logs)
