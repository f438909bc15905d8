import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from roadworks.logs.writer import write_log
from roadworks.scene.rendering import RenderedFootage
from roadworks.sim.world.scenes import CAMERA_TIMES_S, generate_drive
from roadworks.steps.__main__ import execute
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.results import REPORT_FILE, Verdict
from roadworks.store.runs import Run
from roadworks.tracking.champions import History
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.launching import first_launch

SETTINGS = [
    "profile=smoke",
    "data=logs",
    "data.sources.logs.eval=[generated_test]",
    "benchmarks.sim-closed-loop=null",
    "benchmarks.open-loop=null",
    "+benchmarks.dictated={kind: plugin, target: 'promotion.dictated:Dictated'}",
    "controls=[]",
    "cache.shards=1",
    "promote.enabled=true",
    "promote.primary=dictated",
    "promote.min_logs=2",
    *(f"{stage}.max_steps=2" for stage in ("pretrain", "midtrain", "posttrain")),
]


@dataclass(frozen=True)
class Night:
    run: Run

    @property
    def verdict(self):
        return Verdict.of(self.run.store, self.run.output("verdict"))

    @property
    def report(self):
        return self.run.store.read(self.run.output("report").link, REPORT_FILE).decode()

    @property
    def gpu_steps(self):
        """Those that ran, of the kinds that ask for a GPU on a cluster."""
        dear = ("roadworks.steps.train", "roadworks.steps.evaluate")
        names = (task.name for task in self.run.record.tasks if task.component in dear)
        return [name for name in names if self.run.step(name).status != "cached"]

    def built(self, step):
        """The parts of a step's result that this run made."""
        parts, store = self.run.output(step).parts, self.run.store
        return [name for name, link in parts.items() if store.get(link.path).run == self.run.id]

    def checkpoint(self, stage="posttrain", seed=0):
        return self.run.output(stage).parts[f"seed-{seed}"]


class Fleet:
    """A data root that changes between nights, and a model of its own in the shared home."""

    def __init__(self, home, root, model):
        self.home, self.root, self.model = home, root, model
        self.store = Store(StoreConfig(uri=str(home / "store"), scratch=str(home / "scratch")))
        self.settings = [*SETTINGS, f"data.root={root}", f"promote.model={model}"]

    @property
    def history(self):
        return History(self.store, self.model)

    def record(self, split, index):
        drive = generate_drive(0, split, index)
        return write_log(self.root, drive, RenderedFootage(drive, CAMERA_TIMES_S))

    def command(self, score):
        """A night by `roadworks run`, with its mirror."""
        variables = {"ROADWORKS_HOME": self.home, "PYTHONPATH": os.pathsep.join(sys.path)}
        printed = subprocess.check_output(
            [Path(sys.executable).with_name("roadworks"), "run", *self.settings, "--json"],
            env=os.environ | variables | {"DICTATED_SCORE": str(score)},
        )
        return Night(Run.open(self.store, json.loads(printed)["run"]))

    def night(self, score, *overrides, before=None):
        """The same steps in this process, which saves importing torch for each.

        `before` maps a step to something that happens just ahead of it.
        """
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ROADWORKS_HOME", str(self.home))
            patch.setenv("DICTATED_SCORE", str(score))
            run = first_launch(compose_config([*self.settings, *overrides]), []).record(self.store)
            for task in run.record.tasks:
                (before or {}).get(task.name, lambda: None)()
                with suppress(Exception):  # it is in the step's record
                    execute(run, task, cpus=1)
        return Night(run)


@pytest.fixture(scope="package")
def first_logs(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("logs"), "unused")
    for split, count in (("train", 2), ("val", 1), ("test", 3)):
        for index in range(count):
            fleet.record(split, index)
    return fleet


@pytest.fixture
def fleet(first_logs, tmp_path):
    return Fleet(
        first_logs.home, shutil.copytree(first_logs.root, tmp_path / "data"), tmp_path.name
    )
