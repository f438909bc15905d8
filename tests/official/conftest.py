from functools import partial

import pytest
from simulators import WITH_PLUGINS, ToySimulator

from roadworks.benchmarks.official.config import PluginSimulatorConfig
from roadworks.benchmarks.official.dispatch import Dispatcher, Ledger
from roadworks.benchmarks.official.local_launch import launch_locally
from roadworks.benchmarks.official.order import open_adapter
from roadworks.benchmarks.official.scene_list import list_scenes
from roadworks.store.artifacts import Store, unique_name
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.store.runs import Run, RunRecord


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", WITH_PLUGINS["PYTHONPATH"])
    return ToySimulator(tmp_path / "toy")


@pytest.fixture
def new_run(tmp_path):
    """Records a run with no steps."""

    def record(**fields):
        store = Store(StoreConfig(uri=str(tmp_path / "store"), scratch=str(tmp_path / "scratch")))
        empty = {"created": 0, "overrides": (), "config": {}, "tasks": (), "code_version": ""}
        return Run.create(store, RunRecord(id=unique_name(), **empty | fields))

    return record


@pytest.fixture
def drive(toy, new_run):
    """One try at the toy's gaps with constant velocity, which scores 10 for each m/s."""

    def fill(run=None, launch=None, **changes):
        run, config = run or new_run(), PluginSimulatorConfig(**toy.settings(**changes))
        identity = Identity(kind="rollouts", config={}, inputs={}, code={})
        ledger = Ledger(run, identity, list_scenes(open_adapter(config)).scenes, None)
        Dispatcher("evaluate-toy", config, "cpu", launch or partial(launch_locally, run)).fill(
            ledger
        )
        return ledger

    return fill
