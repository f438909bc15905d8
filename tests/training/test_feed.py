import drives
import numpy as np
import pytest
import torch

from roadworks.cache.loader import Samples
from roadworks.training.data import StageData, shuffled
from roadworks.training.feed import feed

ROWS = np.arange(100, 110)


@pytest.fixture
def data(cache):
    stage = drives.config("midtrain.max_steps=20", "midtrain.batch_size=3").midtrain
    return StageData(Samples(*cache), stage)


def fed(data, seeds, first_step=0):
    """(steps, seeds, rows) of a number that tells samples apart."""
    steps = feed(data, seeds, first_step, 0, torch.device("cpu"))
    return np.array([[fingerprints(batch) for batch in batches] for batches in steps])


def fingerprints(batch):
    return batch.inputs.image.sum(dim=(1, 2, 3)) + batch.waypoints[:, 0, 0].double()


@pytest.mark.parametrize("batch_size", [1, 4, 25])
def test_each_pass_covers_each_sample_once_in_a_new_order(batch_size):
    passes = np.concatenate(list(shuffled(ROWS, batch_size, range(100 // batch_size))))
    passes = passes.reshape(10, 10)

    assert (np.sort(passes) == ROWS).all()
    assert len(np.unique(passes, axis=0)) == 10


def test_seeds_get_the_samples_of_one_reading_in_orders_of_their_own(data, monkeypatch):
    plain = np.concatenate([fingerprints(data.samples.read(rows)) for rows in data.order(0)])
    reads, read = [], data.samples.read
    monkeypatch.setattr(data.samples, "read", lambda rows: reads.append(rows) or read(rows))
    seen = fed(data, [0, 1, 2])

    assert len(reads) == len(seen) == 20
    assert all(sorted(seen[:, seed].flat) == sorted(plain) for seed in range(3))
    assert (seen[:, 0] != seen[:, 1]).mean() > 0.7


@pytest.mark.parametrize("first_step", [0, 5, 16, 19, 20])
def test_a_seed_gets_the_same_batches_alone_and_after_a_resume(data, first_step):
    together = fed(data, [0, 7])[first_step:, 1]
    assert fed(data, [7], first_step).flatten().tolist() == together.flatten().tolist()
