from concurrent.futures import ThreadPoolExecutor

import pytest

from roadworks.errors import UsageError
from roadworks.tracking.champions import History
from roadworks.tracking.lock import exclusively
from roadworks.tracking.model_uri import checkpoint_folder


def versions(lab):
    found = lab.client.search_model_versions(f"name = '{lab.name}'")
    return {int(one.version): one.tags["roadworks.run"] for one in found}


def champion(lab):
    return int(lab.client.get_model_version_by_alias(lab.name, "champion").version)


def test_the_alias_follows_promotions_and_never_moves_back(lab):
    old = lab.finish(lab.start(), "first", promoted=True)
    lab.mirror(old)
    assert champion(lab) == 1
    refused = lab.finish(lab.start(), "second")
    new = lab.finish(lab.start(), "third", promoted=True)
    for run in (new, refused, old):
        lab.mirror(run)
        assert (champion(lab), versions(lab)) == (2, {1: old.id, 2: new.id})


def test_any_run_restores_a_lost_registry(lab):
    runs = [lab.finish(lab.start(), weights, promoted=True) for weights in ("first", "second")]
    lab.mirror(runs[1])
    lab.client.delete_registered_model(lab.name)
    lab.mirror(runs[0])
    assert (champion(lab), versions(lab)) == (2, {1: runs[0].id, 2: runs[1].id})


def test_a_uri_gives_the_checkpoints_folder(lab):
    def weights(which):
        folder = checkpoint_folder(lab.store, f"models:/{lab.name}{which}")
        return (folder / "model.safetensors").read_text()

    runs = [lab.finish(lab.start(), weights, promoted=True) for weights in ("first", "second")]
    assert weights("@champion") == "posttrain second"  # MLflow has yet to hear of it
    lab.mirror(runs[1])
    lab.client.set_registered_model_alias(lab.name, "mine", "1")
    assert weights("/1") == weights("@mine") == "posttrain first"
    with pytest.raises(UsageError, match="Cannot download"):
        weights("@nobody")


def test_a_retried_promotion_counts_once_and_a_stale_one_not_at_all(lab):
    lab.finish(lab.start(), "first", promoted=True)
    first = History(lab.store, lab.name).current
    History(lab.store, lab.name).crown(first)
    lab.finish(lab.start(), "second", promoted=True)
    with pytest.raises(UsageError, match="Version 2"):
        History(lab.store, lab.name).crown(first)
    assert [one.version for one in History(lab.store, lab.name).champions] == [1, 2]


def test_the_lock_lets_one_in_at_a_time_and_outlives_a_killed_holder(lab):
    files = lab.store.files
    files.write("locks/count/1700000000-killed", b"")

    def count(_):
        with exclusively(files, "count"):
            files.write("count", (files.read("count") or b"") + b"|")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(80)))
    assert len(files.read("count")) == 80
