"""Runs whose checkpoints are the smoke run's, and whose results a test dictates."""

import json

import numpy as np
import pandas as pd
import pytest

from roadworks.policies.config import Provenance
from roadworks.steps.contestants import Scoring
from roadworks.store.artifacts import Store, unique_name
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.store.results import TABLE_FILE, Scores, result_part, seed_part
from roadworks.store.runs import Run, StepRecord


class Planter:
    def __init__(self, home):
        self.home = home
        self.store = Store(StoreConfig(uri=f"{home.path}/store", scratch=f"{home.path}/scratch"))
        self.smoke = Run.open(self.store, "latest")

    @staticmethod
    def rows(scores, **columns):
        """From an array of (seed, scene), with two scenes in a log."""
        seed, scene = np.indices(np.shape(scores)).reshape(2, -1)
        names = {"log": [f"log{n // 2}" for n in scene], "scene": [f"scene{n}" for n in scene]}
        usual = {"policy": "posttrain", "scorer": "made-up/1", "out_of_domain": False}
        usual |= {"selector": False, "veto": False}
        return pd.DataFrame(usual | names | {"seed": seed, "score": np.ravel(scores)} | columns)

    def run(self, tables, overrides=(), official=(), logs="digest", lower=(), **provenance):
        """Returns its id. `tables` has each benchmark's rows, and `lower` those that minimise."""
        record, run_id = self.smoke.record, unique_name()
        component = dict.fromkeys(official, "roadworks.steps.official.evaluate")
        built_in = self.smoke.task("evaluate-open-loop")
        tasks = [
            built_in.model_copy(
                update={"name": name, "component": component.get(name, built_in.component)}
            )
            for name in tables
        ]
        fields = {"id": run_id, "overrides": tuple(overrides), "created": self._now()}
        fields["tasks"] = (self.smoke.task("posttrain"), *tasks)
        run = Run.create(self.store, record.model_copy(update=fields))
        checkpoint = self._checkpoint(run_id, provenance)
        self._note(run, "posttrain", self._publish({}, parts={seed_part(0): checkpoint}))
        for name, rows in tables.items():
            scoring = Scoring(name, name in official, "score", rows["scorer"].iloc[0])
            score = scoring.score("posttrain", rows, {})
            scores = Scores(scores=[score], higher_is_better=name not in lower, left_out={})
            files = {TABLE_FILE: rows.to_parquet(), Scores.file_name: scores.encoded()}
            part = self._publish({}, inputs={"logs": logs})
            parts = {result_part("posttrain", seed): part for seed in score.by_seed}
            self._note(run, name, self._publish(files, parts=parts))
        return run_id

    def _now(self):
        return self.smoke.record.created + len(self.store.files.children("runs"))

    def _checkpoint(self, run_id, changes):
        link = self.smoke.output("posttrain").parts[seed_part(0)]
        record = json.loads(self.store.read(link, Provenance.file_name)) | changes
        return self._publish({Provenance.file_name: json.dumps(record | {"id": run_id}).encode()})

    def _publish(self, files, parts=None, inputs=None):
        identity = Identity(kind="planted", config={}, inputs=inputs or {}, code={})
        with self.store.draft() as folder:
            for name, data in files.items():
                (folder / name).write_bytes(data)
            return self.store.publish(identity, folder, "", {}, parts or {}).link

    def _note(self, run, step, link):
        run.note(step, StepRecord(status="ran", artifact=link.path))


@pytest.fixture
def planter(home):
    return Planter(home)
