"""The contract that both kinds of store keep."""

import multiprocessing
import os
import pickle
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

from roadworks.store.files import open_files
from roadworks.store.s3 import PART_BYTES
from roadworks.store.threads import in_threads


@pytest.fixture
def files(place):
    return open_files(place)


def sizes(listing):
    return {name: entry.size for name, entry in listing.items()}


@pytest.mark.parametrize("name", ["a/b.json", "a b/é+%20?#.txt"])
@pytest.mark.parametrize("data", [b"", b"new"])
def test_a_file_is_written_replaced_and_deleted(files, name, data):
    files.write(name, b"old and longer")
    files.write(name, data)
    assert files.read(name) == data
    assert sizes(files.listing("")) == {name: len(data)}
    files.delete(name)
    assert files.read(name) is None


def test_what_is_missing_is_empty(files, tmp_path):
    files.write("a/b", b"1")
    files.delete("nothing")
    assert files.read("a/c") is None
    assert files.children("nothing") == []
    assert files.listing("nothing") == files.read_each("nothing", "b") == {}
    (downloads := tmp_path / "downloads").mkdir()
    with pytest.raises(FileNotFoundError):
        files.download("a/c", downloads / "c")
    assert not any(downloads.iterdir())


def test_a_uri_names_the_same_files(files, place):
    files.write("a/b/c", b"1")
    assert (files.uri(), files.uri("a/b")) == (place, f"{place}/a/b")
    assert open_files(files.uri("a")).read("b/c") == b"1"


def test_a_folder_excludes_others_that_start_alike(files):
    for name in ("run/b/1", "run/a-2/deep/2", "run/a/3", "run/file", "runs/c/4"):
        files.write(name, name.encode())
    assert files.children("run") == ["a", "a-2", "b"]
    assert files.children("") == ["run", "runs"]
    assert sizes(files.listing("run/a")) == {"3": 7}
    assert sorted(files.listing("run")) == ["a-2/deep/2", "a/3", "b/1", "file"]


def test_a_stamp_follows_the_content(files):
    files.write("a/b", b"1")
    before = files.listing("a")
    assert files.listing("a") == before
    time.sleep(0.02)  # a disk's clock ticks only every few milliseconds
    files.write("a/b", b"2")
    assert files.listing("a") != before
    assert sizes(files.listing("a")) == sizes(before)


def test_polling_sees_what_is_new_changed_and_gone(files):
    for name in ("a/record", "b/record", "b/log", "c/deep/record", "record"):
        files.write(f"steps/{name}", b"1")
    assert files.read_each("steps", "record") == {"a": b"1", "b": b"1"}
    files.write("steps/a/record", b"2")
    files.write("steps/c/record", b"3")
    files.delete("steps/b/record")
    assert files.read_each("steps", "record") == {"a": b"2", "c": b"3"}


def test_listings_go_past_one_page(files, tmp_path):
    names = [f"{number:04d}" for number in range(1003)]
    for name in names:
        (tmp_path / "many" / name).mkdir(parents=True)
        (tmp_path / "many" / name / f"in-{name}").write_text(name)
    files.upload(tmp_path / "many", "top")
    assert files.children("top") == names
    assert len(files.listing("top")) == len(names)
    for some in (names[:3], names[::-2]):
        *found, missing = files.listings([f"top/{name}" for name in [*some, "000"]])
        assert list(map(sizes, found)) == [{f"in-{name}": 4} for name in some]
        assert missing == {}


def test_large_files_arrive_whole(files, tmp_path):
    data = os.urandom(PART_BYTES + 5)
    (source := tmp_path / "source/deep").mkdir(parents=True)
    (source / "large").write_bytes(data)
    files.upload(source.parent, "folder")
    files.download("folder/deep/large", tmp_path / "copy")
    files.write("written", data)
    assert (tmp_path / "copy").read_bytes() == files.read("written") == data


def test_readers_never_see_half_a_file(files):
    versions = [bytes([number]) * 200_000 for number in range(32)]

    def write_then_read(data):
        files.write("contested", data)
        return files.read("contested")

    assert set(in_threads(write_then_read, versions)) <= set(versions)


def _echo(job):
    files, number = job
    files.write(f"echo/{number}", str(number).encode())
    return int(files.read(f"echo/{number}"))


def test_files_in_use_can_be_pickled_and_forked(files):
    assert _echo((files, 99)) == 99
    assert pickle.loads(pickle.dumps(files)).read("echo/99") == b"99"
    with ProcessPoolExecutor(3, multiprocessing.get_context("fork")) as pool:
        echoes = pool.map(_echo, [(files, number) for number in range(60)], timeout=120)
        assert [_echo((files, 100 + number)) for number in range(20)] == list(range(100, 120))
        assert list(echoes) == list(range(60))
