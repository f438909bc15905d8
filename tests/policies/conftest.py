import caches
import drives
import networks
import numpy as np
import pytest
import torch
from drives import Other

from roadworks.logs.writer import write_log
from roadworks.scene.classes import BoxClass


@pytest.fixture(scope="session")
def batch(tmp_path_factory):
    """Four samples of a left bend with boxes. The last has only 1 s of future."""
    root = tmp_path_factory.mktemp("batch")
    others = [Other(40, 2, speed=3, yaw=0.2), Other(45, -3, yaw=-3, kind=BoxClass.TWO_WHEELER)]
    logs = [
        write_log(root, drives.drive(6, 6, 0.5, 0.01, others, name=name), None)
        for name in ("a_train/x", "a_val/x")
    ]
    samples = caches.samples(logs, root, labels=drives.config(networks.CLIP).labels)
    tries = torch.randn(4, 16, 7, generator=torch.Generator().manual_seed(0))
    tries[0, :, -1] = torch.nan  # no rewards
    return samples.with_future(8).read(np.array([0, 1, 2, 8]))._replace(tries=tries)
