"""`roadworks serve alpasim`, driven by the client of `carla-driver-interface`."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import networks
import numpy as np
import pytest
from alpasim_client import connect
from carla_driver_interface.protocol import Empty
from carla_driver_interface.testing import FakeCamera, FakeLoop
from commands import ROADWORKS, Home
from simulators import WITH_PLUGINS, steady_checkpoint

from roadworks.policies.checkpoint import save_checkpoint
from roadworks.policies.config import Provenance

DOCKERFILE = Path(__file__).parents[3] / "images/alpasim.Dockerfile"


@contextmanager
def listening(*arguments, **options):
    command = [ROADWORKS, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            said = ""
            while not (found := re.search(r"listens on (\S+:\d+)", said)):
                said += (line := server.stderr.readline())
                assert line, said
            yield found[1]
        finally:
            server.terminate()
        assert server.wait() == 0


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Its plans depend on every input, as those of a smoke run's barely do."""
    network, folder = networks.shaken(networks.network()), tmp_path_factory.mktemp("checkpoint")
    origin = Provenance(network=network.spec, seed=0, stage={}, steps=0, trained_on=())
    save_checkpoint(network, origin, folder)
    return folder


@pytest.fixture(scope="module")
def address(checkpoint):
    with listening("serve", "alpasim", checkpoint, "--port=0") as address:
        yield address


def driven(address, variant=0):
    start = {"initial_speed_mps": 2.0 + variant, "initial_lateral_offset_m": variant / 4 - 1}
    with FakeLoop(address, [FakeCamera(width=128, height=72)], **start) as loop:
        result = loop.run(7)
    assert result.steps == 7
    return result.ego.positions


def test_a_runs_policy_drives(smoke_run):
    home, outcome = smoke_run
    with listening("serve", "alpasim", outcome["run"], "--port=0", env=home.environment) as address:
        assert driven(address)[-1, 0] > 1


def test_each_of_eight_rollouts_gets_the_plans_that_it_gets_alone(address):
    assert address.startswith("127.0.0.1:")
    alone = np.array([driven(address, variant) for variant in range(8)])
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(driven, [address] * 8, range(8)))
    np.testing.assert_allclose(together, alone, atol=1e-5)
    ways = alone[:, -1] - alone[:, 0]
    assert np.linalg.norm(np.diff(ways, axis=0), axis=1).min() > 1e-4


def test_the_images_command_is_a_replica_that_writes_only_to_tmp(address, checkpoint, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    (root := tmp_path / "root").mkdir()
    recipe = DOCKERFILE.read_text().replace("\\\n", "").replace("=/tmp", f"={scratch}")
    recipe = recipe.replace('"/opt/checkpoint"', f'"{checkpoint}"')
    env = dict(pair.split("=") for pair in re.search(r"^ENV (.*)", recipe, re.M)[1].split())
    env |= {"ALPASIM_DRIVER_HOST": "localhost", "ALPASIM_DRIVER_PORT": "0", "OMP_NUM_THREADS": "1"}
    env |= {"ALPASIM_CONTESTANT_REPLICA_INDEX": "3", "ALPASIM_CONTESTANT_REPLICAS": "16"}
    _, *arguments = json.loads(re.search(r"^CMD (.*)", recipe, re.M)[1])

    with listening(*arguments, env=env, cwd=root) as replica:
        assert replica.startswith("localhost:")
        assert not replica.endswith(":6789")
        version = connect(replica).get_version(Empty())
        assert version == connect(address).get_version(Empty())
        assert version.git_hash
        np.testing.assert_allclose(driven(replica), driven(address), atol=1e-5)
    assert not list(root.iterdir())


def test_the_veto_slows_the_ego_for_what_the_policy_detects(tmp_path):
    model = steady_checkpoint(tmp_path / "wary", speed=5, wary=True)
    env = os.environ | WITH_PLUGINS | {"ROADWORKS_DRIVER": "driver.selector=false driver.veto=true"}
    with listening("serve", "alpasim", model, "--port=0", env=env) as address:
        steps_m = np.diff(driven(address)[:, 0])
    assert steps_m[-1] < 0.8 * steps_m[0]  # from 2 m/s, though the network plans 5


def test_a_folder_that_is_no_checkpoint_is_a_usage_error(tmp_path):
    done = Home(tmp_path).call("serve", "alpasim", tmp_path, "--port=0", status=2)
    assert "is not a checkpoint" in done.stderr
