from pathlib import Path

import pytest
from data_roots import TOWN_MAP, data_config, put_log, put_logs

from roadworks.errors import UsageError
from roadworks.logs.catalog import catalog_behind, fingerprint
from roadworks.logs.hasher import Hasher
from roadworks.logs.roots import DataRoot
from roadworks.logs.versions import LogVersion, Snapshot, map_file, refuse_leaks
from roadworks.store.files import open_files


@pytest.fixture
def root(place, tmp_path):
    """Two logs that share their town's map, one with its own, and one whose town has none."""
    put_log(place, "city_train/1", "town")
    put_log(place, "city_train/2", "town")
    put_log(place, "city_train/own", "town", {"map.arrow": b"its own"})
    put_log(place, "city_val/3", "village")
    open_files(place).write(TOWN_MAP, b"streets")
    open_files(place).write("maps/city/city_capital.arrow", b"unused")
    return DataRoot(place, tmp_path / "copies")


def listed(root):
    catalog = catalog_behind(fingerprint(data_config(root.uri)))
    memory = open_files(str(root.copies.with_name("store")))
    return Hasher(root, catalog.maps["logs"], memory, afresh=False), catalog.logs


def versions(root):
    hasher, logs = listed(root)
    return {log.name: log for log in hasher.versions(logs)}


def changed_logs(root, change):
    before = versions(root)
    change()
    return [name for name, log in versions(root).items() if log != before[name]]


def local_files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        (TOWN_MAP, ["city_train/1", "city_train/2"]),
        ("maps/city/city_village.arrow", ["city_val/3"]),
        ("maps/city/city_capital.arrow", []),
        ("logs/city_train/own/map.arrow", ["city_train/own"]),
        ("logs/city_train/1/sync.arrow", ["city_train/1"]),
        ("logs/city_train/1/new", ["city_train/1"]),
        ("logs/city_train/1/.hidden/new", []),
    ],
)
def test_a_digest_covers_a_logs_files_and_the_map_that_it_uses(root, name, changed):
    assert changed_logs(root, lambda: root.files.write(name, b"something else")) == changed


def test_a_checked_folder_holds_the_log_and_its_map(root):
    folders = {name: log.checked_folder({"logs": root}) for name, log in versions(root).items()}
    maps = [(road := map_file(folder)) and road.read_bytes() for folder in folders.values()]
    assert maps == [b"streets", b"streets", b"its own", None]
    for name, folder in folders.items():
        assert folder.parts[-3:] == ("logs", *name.split("/"))
        assert (folder / "camera/0.jpg").read_bytes() == b"pixels"


def test_a_borrowed_log_leaves_only_its_map_behind_and_its_source_intact(root):
    log, source = versions(root)["city_train/1"], root.listing("")
    assert local_files(root.copies) == []
    with log.borrowed({"logs": root}) as folder:
        assert local_files(folder) == ["0.jpg", "sync.arrow"]
    assert set(local_files(root.copies)) <= {Path(TOWN_MAP).name}
    assert root.listing("") == source


@pytest.mark.parametrize("data", [b"something else", None])
@pytest.mark.parametrize("name", [TOWN_MAP, "logs/city_train/1/camera/0.jpg"])
@pytest.mark.parametrize("since", ["listing", "hashing"])
def test_a_log_that_changes_during_a_run_is_refused(root, name, data, since):
    hasher, logs = listed(root)
    log = versions(root)["city_train/1"] if since == "hashing" else None
    root.files.write(name, data) if data else root.files.delete(name)
    with pytest.raises(UsageError, match="has changed or gone"):
        log.checked_folder({"logs": root}) if log else list(hasher.versions(logs))


def test_a_file_that_changes_while_it_is_hashed_is_not_remembered(root, monkeypatch):
    name = "logs/city_val/3/camera/0.jpg"
    hasher, logs = listed(root)
    borrowed = DataRoot.borrowed

    def changed_first(self, wanted):
        if wanted == name:
            root.files.write(name, b"something else")
        return borrowed(self, wanted)

    with monkeypatch.context() as patch:
        patch.setattr(DataRoot, "borrowed", changed_first)
        with pytest.raises(UsageError, match="has changed or gone"):
            list(hasher.versions(logs))
    root.files.write(name, b"pixels")
    versions(root)["city_val/3"].checked_folder({"logs": root})


def test_a_damaged_memory_costs_only_time(root, tmp_path):
    before = versions(root)
    pages = list((tmp_path / "store/hashes").rglob("*.json"))
    assert pages
    for page in pages:
        page.write_bytes(page.read_bytes()[:-1])
    assert versions(root) == before


def test_a_log_of_another_format_needs_no_city(root):
    put_logs(root.uri, "other_train/1")
    root.files.delete("logs/other_train/1/sync.arrow")
    assert map_file(root.fetch("other_train/1")) is None


@pytest.mark.parametrize(
    ("name", "digest", "words"),
    [
        ("b_train/other", "same", "is a copy of the evaluation log a_val/drive"),
        ("a_train/drive", "other", "has the name of the evaluation log a_val/drive"),
        ("b_train/drive", "other", None),
        ("generated_train/000001", "other", None),
    ],
)
def test_evaluation_logs_are_known_by_content_and_by_name(name, digest, words):
    logs = [
        LogVersion(name="a_val/drive", source="s", roles=["eval"], digest="same"),
        LogVersion(name="generated_val/000001", source="s", roles=["val"], digest="generated"),
        LogVersion(name=name, source="s", roles=["train"], digest=digest),
    ]
    snapshot, exempt = Snapshot(logs=logs, rejected=[]), data_config(None).reuse_log_names
    if words is None:
        refuse_leaks(snapshot, exempt)
    else:
        with pytest.raises(UsageError, match=words):
            refuse_leaks(snapshot, exempt)
