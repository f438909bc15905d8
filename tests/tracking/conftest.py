"""Made-up runs with the artifacts that real steps leave, in one shared MLflow database."""

import time

import mlflow
import pytest

from roadworks.store.artifacts import Store, unique_name
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.store.results import Curves, Score, Scores
from roadworks.store.runs import Run, RunRecord, StepRecord, Task
from roadworks.tracking.champions import Champion, History
from roadworks.tracking.connection import connect
from roadworks.tracking.mirror import Mirror

STEPS = {
    "snapshot": "snapshot",
    "pretrain": "train",
    "posttrain": "train",
    "evaluate-road": "evaluate",
    "report": "report",
    "promote": "promote",
}
CURVES = Curves(seeds={0: {"train/loss": {1: 3.0, 2: 2.0}}})


class Lab:
    def __init__(self, folder):
        self.name = folder.name  # of the experiment, and of the registered model
        self.store = Store(StoreConfig(uri=str(folder / "store"), scratch=str(folder / "scratch")))

    def start(self, official=False, **config):
        settings = {"model": self.name, "data": {"sources": {"fleet": {}}}}
        settings |= {"scenes_from": "scenes-road"} if official else {}
        steps = STEPS | {"scenes-road": "scenes"} if official else STEPS
        tasks = [
            Task(
                name=name,
                component=f"roadworks.steps.{kind}",
                config=settings,
                hashed_config=settings,
            )
            for name, kind in steps.items()
        ]
        config = {"tracking": {"experiment": self.name}, "lr": 0.1} | config
        record = RunRecord(
            id=unique_name(),
            created=time.time(),
            overrides=("lr=0.1",),
            config=config,
            tasks=tasks,
            code_version="0",
        )
        return Run.create(self.store, record)

    def finish(self, run, weights="first", promoted=False, score=70.0):
        """Equal `weights` give equal checkpoints, and then the steps count as reused."""
        snapshot = self._step(run, "snapshot", {"logs.json": b"{}"})
        start = snapshot.link
        for stage in ("pretrain", "posttrain"):
            files = {"model.safetensors": f"{stage} {weights}".encode(), "predictions.png": b"png"}
            files["curves.json"] = CURVES.encoded()
            start = self._artifact(run, "checkpoint", files, inputs={"start": start}).link
            self._step(run, stage, {}, {"seed-0": start})
        if "scenes-road" in run.steps():
            listed = Identity(
                kind="scenes", config={"benchmark": {"kind": "road"}}, inputs={}, code={}
            )
            with self.store.draft() as folder:
                path = self.store.publish(listed, folder, run.id, {}, {}).path
            run.note("scenes-road", StepRecord(status="ran", artifact=path))
        self._step(run, "evaluate-road", {"scores.json": scores(score).encoded()})
        self._step(run, "report", {"report.html": b"<html>"})
        self._step(run, "promote", {})
        if promoted:
            history = History(self.store, self.name)
            links = {"checkpoint": start, "snapshot": snapshot.link, "cache": "", "parent": None}
            version = len(history.champions) + 1
            history.crown(Champion(version=version, run=run.id, name="posttrain/seed-0", **links))
        return run

    def _step(self, run, name, files, parts=None):
        artifact = self._artifact(run, STEPS[name], files, parts=parts)
        status = "ran" if artifact.run == run.id else "cached"
        fields = {"key": artifact.identity.key, "artifact": artifact.path, "started": time.time()}
        run.note(name, StepRecord(status=status, **fields))
        return artifact

    def _artifact(self, run, kind, files, inputs=None, parts=None):
        config = run.task("snapshot").config | {"content": repr([files, parts])}
        identity = Identity(kind=kind, config=config, inputs={}, code={})
        with self.store.draft() as folder:
            for name, data in files.items():
                (folder / name).write_bytes(data)
            found = self.store.find(identity)
            return found or self.store.publish(identity, folder, run.id, inputs or {}, parts or {})

    @property
    def client(self):
        return connect(self.name)[0]

    def mirror(self, run, ended=False):
        Mirror(run).update(ended)
        return self.shown(run)

    def shown(self, run):
        """MLflow's runs by step, with the parent as `run`. Fails if there are two for one."""
        client, experiment = connect(self.name)
        found = client.search_runs([experiment], f"tags.`roadworks.run` = '{run.id}'")
        by_step = {
            one.data.tags["roadworks.step"]: client.get_run(one.info.run_id) for one in found
        }
        assert len(by_step) == len(found)
        return by_step

    def models(self):
        client, experiment = connect(self.name)
        return sorted(client.search_logged_models([experiment]), key=lambda model: model.name)


def scores(mean):
    figures = {"mean": mean, "low": 60.0, "high": 80.0, "scenes": 9, "by_seed": {0: mean}}
    labels = {"benchmark": "road", "policy": "posttrain", "metric": "score", "scorer": "road/1"}
    details = {"l2@1s": 0.5, "undefined": None}
    score = Score(official=False, out_of_domain=False, details=details, **figures, **labels)
    return Scores(scores=[score], higher_is_better=True, left_out={})


@pytest.fixture(scope="session")
def mlflow_home(tmp_path_factory):
    return tmp_path_factory.mktemp("mlflow")


@pytest.fixture
def lab(mlflow_home, tmp_path, monkeypatch):
    monkeypatch.setenv("ROADWORKS_HOME", str(mlflow_home))
    yield Lab(tmp_path)
    mlflow.set_tracking_uri(None)
