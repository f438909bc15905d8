import pickle

import caches
import drives
import numpy as np
import pytest
import torch

from roadworks.cache.loader import read_ahead
from roadworks.errors import RoadworksError
from roadworks.logs.writer import write_log


@pytest.fixture
def samples(tmp_path):
    """Three logs of three samples. A sample's speed is 10 + its row, and log n has n boxes."""
    logs = []
    for count, name in enumerate(["a_train/x", "a_train/y", "a_val/z"]):
        others = [drives.Other(45, 4 * row) for row in range(count)]
        drive = drives.drive(3, 8 + 3 * count, acceleration=2, others=others, name=name)
        logs.append(write_log(tmp_path, drive, None))
    return caches.samples(logs[::-1], tmp_path)


def assert_equal(batch, other):
    torch.testing.assert_close(batch.tensors(), other.tensors(), rtol=0, atol=0, equal_nan=True)


def test_a_batch_holds_the_rows_asked_for_with_boxes_padded(samples):
    batch = samples.read(np.array([8, 0, 4]))

    assert batch.inputs.speed.tolist() == [18, 10, 14]
    assert batch.boxes[..., 0].isfinite().tolist() == [[True, True], [False, False], [True, False]]
    assert (batch.inputs.image.dtype, batch.waypoints.dtype) == (torch.uint8, torch.float32)


def test_forked_workers_read_the_same_while_the_parent_reads_too(samples):
    order = np.random.default_rng(0).integers(9, size=(8, 4))
    samples.read(np.arange(9))  # every store is open when the workers start
    random_state = torch.get_rng_state()

    for rows, batch in zip(
        order, read_ahead(samples.read, order, workers=2, pinned=False), strict=True
    ):
        assert_equal(batch, samples.read(rows))
    assert torch.equal(torch.get_rng_state(), random_state)


def test_it_can_be_sent_to_a_spawned_worker_after_reading(samples):
    batch = samples.read(np.arange(9))
    assert_equal(pickle.loads(pickle.dumps(samples)).read(np.arange(9)), batch)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_damaged_store_is_named_without_a_traceback(samples, tmp_path, workers):
    for path in (tmp_path / "store").rglob("data.mdb"):
        path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(RoadworksError, match=r"^\S+data\.mdb is damaged"):
        next(read_ahead(samples.read, [np.arange(2)], workers, pinned=False))
