import json
import multiprocessing
import os
import shutil
import signal
import threading
from types import SimpleNamespace

import pytest

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.artifacts import FORMAT, Store
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.store.threads import in_threads

FILES = {"a": b"first", "deep/b": b"second", "empty": b""}


@pytest.fixture
def store(place, tmp_path):
    return Store(StoreConfig(uri=place, scratch=str(tmp_path / "scratch")))


def identity(name="one", kind="thing"):
    return Identity(kind=kind, config={"name": name}, inputs={}, code={})


def publish(store, of=None, files=FILES, parts=(), run="run"):
    with store.draft() as folder:
        for name, data in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(data)
        links = {str(number): part.link for number, part in enumerate(parts)}
        return store.publish(of or identity(), folder, run, {}, links)


def publish_parts(store, count):
    parts = in_threads(lambda number: publish(store, identity(number, "part")), range(count))
    return parts, publish(store, parts=parts)


def content(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def spoil(store, name, how):
    if how == "deleted":
        store.files.delete(name)
    else:
        store.files.write(name, store.files.read(name)[:-1])


SPOILT = [
    ("deep/b", "deleted"),
    ("deep/b", "truncated"),
    ("empty", "deleted"),
    ("manifest.json", "deleted"),
    ("manifest.json", "truncated"),
]


@pytest.mark.parametrize("files", [FILES, {}])
def test_what_is_published_is_found_by_its_key(store, files):
    assert store.find(identity()) is None
    artifact = publish(store, files=files)
    assert store.find(identity()) == artifact
    assert store.find(identity("other")) is None
    assert content(store.open(artifact.link)) == files
    assert not any((store.scratch / "drafts").iterdir())


def test_a_digest_depends_on_the_content_alone(store):
    digest = publish(store).digest
    assert publish(store, identity("other"), run="another").digest == digest
    assert publish(store, files=FILES | {"a": b"First"}).digest != digest
    assert publish(store, parts=[publish(store)]).digest != digest


def test_the_manifest_comes_last(store, monkeypatch):
    upload, seen = store.files.upload, []

    def upload_then_die(source, folder):
        upload(source, folder)
        seen.extend(store.files.listing(folder))
        raise KeyboardInterrupt

    monkeypatch.setattr(store.files, "upload", upload_then_die)
    with pytest.raises(KeyboardInterrupt):
        publish(store)
    assert sorted(seen) == sorted(FILES)
    assert store.find(identity()) is None


@pytest.mark.parametrize(("name", "how"), SPOILT)
def test_the_newest_complete_attempt_wins(store, name, how):
    older, newer = publish(store), publish(store)
    assert store.find(identity()) == newer
    spoil(store, f"{newer.path}/{name}", how)
    assert store.find(identity()) == older
    spoil(store, f"{older.path}/{name}", how)
    assert store.find(identity()) is None


@pytest.mark.parametrize("count", [2, 40])
def test_a_spoilt_part_is_a_miss(store, count):
    parts, whole = publish_parts(store, count)
    for name, how in SPOILT:
        assert store.find(identity()) == whole
        intact = store.files.read(path := f"{parts[-1].path}/{name}")
        spoil(store, path, how)
        assert store.find(identity()) is None, (name, how)
        store.files.write(path, intact)


def test_parts_of_parts_count_and_stray_files_do_not(store):
    inner = publish(store, identity("inner"))
    whole = publish(store, parts=[publish(store, identity("middle"), parts=[inner])])
    store.files.write(f"{inner.path}/.DS_Store", b"1")
    assert store.find(identity()) == whole
    store.files.delete(f"{inner.path}/a")
    assert store.find(identity()) is None


def test_a_look_up_does_not_ask_for_each_part(bucket, tmp_path, s3_requests):
    store = Store(StoreConfig(uri=bucket, scratch=str(tmp_path)))
    _, whole = publish_parts(store, 60)
    s3_requests.clear()
    assert store.find(identity()) == whole
    assert len(s3_requests) <= 3 + 16  # its own, and a listing for each first digit of a key


@pytest.mark.parametrize(("data", "words"), [(b"secand", "is damaged"), (None, "is gone")])
def test_bad_bytes_are_reported_and_never_kept(store, data, words):
    link = publish(store).link
    name = f"{link.path}/deep/b"
    store.files.write(name, data) if data else store.files.delete(name)
    for attempt in (lambda: store.read(link, "deep/b"), lambda: store.open(link)):
        with pytest.raises(UsageError, match=words) as caught:
            attempt()
        assert store.files.uri(name) in str(caught.value)
    store.files.write(name, FILES["deep/b"])
    assert content(store.open(link)) == FILES


def test_racing_writers_never_mix(store):
    racers, start = range(8), threading.Barrier(8)

    def race(number):
        start.wait(60)
        return publish(store, files=dict.fromkeys("abcd", bytes([number]) * 1000))

    artifacts = in_threads(race, racers)
    assert store.find(identity()) in artifacts
    for number, artifact in zip(racers, artifacts, strict=True):
        copy = store.open(artifact.link)
        assert content(copy) == dict.fromkeys("abcd", bytes([number]) * 1000)


def test_racing_readers_share_one_copy(store):
    link = publish(store).link
    (copy,) = set(in_threads(store.open, [link] * 8))
    assert content(copy) == FILES


def test_only_what_is_not_yet_copied_needs_room(store, monkeypatch):
    links = [publish(store, files={"a": bytes([number]) * 100}).link for number in range(2)]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=150))
    with pytest.raises(RoadworksError, match=r"store\.scratch"):
        store.require_room(links)
    store.open(links[0])
    store.require_room(links)


def test_a_newer_format_is_refused(store):
    manifest = f"{publish(store).path}/manifest.json"
    store.files.write(manifest, json.dumps({"format": FORMAT + 1}).encode())
    with pytest.raises(UsageError, match="newer Roadworks"):
        store.find(identity())


def test_a_killed_steps_draft_is_dropped_and_a_running_ones_is_kept(tmp_path):
    store = Store(StoreConfig(uri=str(tmp_path / "store"), scratch=str(tmp_path / "scratch")))

    def killed():
        with store.draft() as folder:
            (folder / "tokens").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    (step := multiprocessing.get_context("fork").Process(target=killed)).start()
    step.join()
    assert list(tmp_path.rglob("tokens"))
    with store.draft() as running:
        store.drop_abandoned_drafts()
        assert list(running.parents[1].iterdir()) == [running.parent]
