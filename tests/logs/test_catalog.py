import pytest
from data_roots import TOWN_MAP, data_config, put_log, put_logs

from roadworks.errors import UsageError
from roadworks.logs.catalog import find_logs, fingerprint, require_roles, source_roots
from roadworks.store.files import open_files


@pytest.fixture
def root(place):
    put_logs(place, "a_train/1", "a_train/2", "b_train/1", "a_val/3", "a_test/4")
    return place


def find(data):
    found, rejected = find_logs(data, source_roots(data, generated=None))
    return {log.name: log.roles for log in found}, {one.log: one.reason for one in rejected}


def test_splits_give_logs_their_roles(root):
    trained = dict.fromkeys(["a_train/1", "a_train/2", "b_train/1"], ("train",))
    assert find(data_config(root)) == (trained | {"a_val/3": ("val", "eval")}, {})


def test_unfinished_logs_are_set_aside_and_clutter_is_ignored(root):
    for name in ("a_train/half/ego.arrow", "a_train/notes.txt", "a_train/.tmp/sync.arrow"):
        open_files(root).write(f"logs/{name}", b"1")
    found, rejected = find(data_config(root))
    assert (len(found), rejected) == (4, {"a_train/half": "no sync.arrow"})


def test_another_format_has_another_marker(root):
    for name in ("a_train/1", "a_val/3"):
        put_log(root, name, files={"poses.csv": b""})
    assert list(find(data_config(root, marker="poses.csv"))[0]) == ["a_train/1", "a_val/3"]


@pytest.mark.parametrize(
    ("exclude", "left_out"),
    [
        ("1", ["a_train/1", "b_train/1"]),
        ("b_train/1", ["b_train/1"]),
        ("a_*/[23]", ["a_train/2", "a_val/3"]),
    ],
)
def test_logs_are_excluded_by_pattern(root, exclude, left_out):
    found, rejected = find(data_config(root, exclude=[exclude]))
    assert rejected == dict.fromkeys(left_out, "excluded by the config")
    assert not found.keys() & rejected.keys()


def test_logs_are_excluded_by_a_file(root):
    data = data_config(root, exclude_file=f"{root}/lists/skip.txt")
    with pytest.raises(UsageError, match=r"Cannot read the list.*skip\.txt"):
        find(data)
    open_files(root).write("lists/skip.txt", "2\r\n\n b_train/1 \n".encode("utf-8-sig"))
    assert list(find(data)[1]) == ["a_train/2", "b_train/1"]


def test_generated_logs_take_no_file_that_their_key_would_miss():
    with pytest.raises(ValueError, match="exclude_file"):
        data_config(None, exclude_file="skip.txt")


@pytest.mark.parametrize("split", ["a_val", "a_test"])
def test_evaluation_splits_cannot_be_trained_on(root, split):
    with pytest.raises(UsageError, match=f"{split} holds evaluation logs"):
        find(data_config(root, train=[split]))


def test_a_wrong_place_or_split_is_explained(root, tmp_path):
    with pytest.raises(UsageError, match=r"'c_\*'.*are: a_test, a_train, a_val, b_train"):
        find(data_config(root, val=["c_*"]))
    with pytest.raises(UsageError, match="not a 123D data root"):
        find(data_config(f"{root}/logs"))
    with pytest.raises(UsageError, match="does not exist"):
        find(data_config(str(tmp_path / "nowhere")))


def test_two_sources_cannot_hold_one_log(root):
    data = data_config(root)
    twice = data.model_copy(update={"sources": data.sources | {"again": data.sources["logs"]}})
    with pytest.raises(UsageError, match="logs and again both hold the log a_train/1"):
        find(twice)


def test_a_missing_role_says_why(root):
    data = data_config(root, exclude=["3"])
    found, rejected = find_logs(data, source_roots(data, generated=None))
    with pytest.raises(UsageError, match=r"no usable eval or val split.*excluded by the config"):
        require_roles((role for log in found for role in log.roles), rejected)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("logs/a_train/1/camera/0.jpg", True),
        ("logs/a_train/5/sync.arrow", True),
        (TOWN_MAP, True),
        ("logs/a_train/1/.DS_Store", False),
        ("logs/a_test/4/camera/0.jpg", False),
    ],
)
def test_the_fingerprint_follows_the_files_in_use(root, name, counts):
    before = fingerprint(data_config(root))
    open_files(root).write(name, b"something else")
    assert (fingerprint(data_config(root)) != before) == counts


def test_linked_logs_are_followed(tmp_path):
    put_logs(str(tmp_path), "a_train/1", "a_val/2", "elsewhere/3")
    (tmp_path / "logs/a_train/3").symlink_to(tmp_path / "logs/elsewhere/3")
    (tmp_path / "logs/a_train/broken").symlink_to(tmp_path / "nowhere")
    assert list(find(data_config(str(tmp_path)))[0]) == ["a_train/1", "a_train/3", "a_val/2"]


def test_logs_in_s3_are_listed_by_the_split_and_not_downloaded(bucket, s3_requests):
    put_logs(bucket, "a_val/x", *(f"a_train/{number}" for number in range(20)))
    s3_requests.clear()
    fingerprint(data_config(bucket))
    assert [operation for operation, _ in s3_requests] == ["ListObjectsV2"] * 4
