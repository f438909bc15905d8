"""The whole pipeline with its logs and its store in S3, and its lineage on an MLflow server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient
from servers import free_port

from roadworks.logs.writer import write_log
from roadworks.scene.rendering import RenderedFootage
from roadworks.sim.world.scenes import CAMERA_TIMES_S, generate_drive
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.files import open_files
from roadworks.store.runs import Run


def roadworks(home, *arguments, **variables):
    command = [Path(sys.executable).with_name("roadworks"), *arguments]
    environment = os.environ | {"ROADWORKS_HOME": str(home)} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


class Remote:
    def __init__(self, bucket, mlflow_uri):
        self.logs, self.store, self.mlflow_uri = f"{bucket}/data", f"{bucket}/store", mlflow_uri

    def run(self, home, *overrides):
        where = ["data=logs", f"data.root={self.logs}", f"store.uri={self.store}"]
        one_core = "resources.train.cpus=1"  # on a busy machine, threads wait for each other
        arguments = ["run", "profile=smoke", one_core, *where, *overrides, "--json"]
        done = roadworks(home, *arguments, MLFLOW_TRACKING_URI=self.mlflow_uri)
        assert done.returncode == 0, done.stderr
        assert "MLflow" not in done.stderr
        return json.loads(done.stdout)

    def tracked(self, outcome):
        """MLflow's runs, by step."""
        client = MlflowClient(self.mlflow_uri)
        experiment = client.get_experiment_by_name("roadworks").experiment_id
        found = client.search_runs([experiment], f"tags.`roadworks.run` = '{outcome['run']}'")
        return {run.data.tags["roadworks.step"]: client.get_run(run.info.run_id) for run in found}


@pytest.fixture(scope="module")
def remote(s3_server, mlflow_uri, tmp_path_factory):
    remote, folder = Remote(s3_server.new_bucket(), mlflow_uri), tmp_path_factory.mktemp("logs")
    for split, count in (("train", 4), ("val", 2)):
        for index in range(count):
            drive = generate_drive(0, split, index)
            write_log(folder, drive, RenderedFootage(drive, CAMERA_TIMES_S))
    with pytest.MonkeyPatch.context() as patch:
        s3_server.use(patch)
        open_files(remote.logs).upload(folder, "")
        yield remote


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def first(remote, home):
    return remote.run(home)


def test_every_step_leaves_its_result_in_s3_and_no_log_on_the_disk(remote, first, home):
    assert first["status"] == "succeeded"
    for step in first["steps"]:
        assert step["status"] == "ran"
        assert step["uri"].startswith(f"{remote.store}/artifacts/")
    assert first["scores"]
    assert all(score["scenes"] and score["mean"] is not None for score in first["scores"])
    assert Path(first["report"]).read_text().lower().startswith("<!doctype html>")
    assert not [*home.rglob("*.arrow"), *home.glob("store"), *home.glob("mlflow.db")]


def test_mlflow_leads_from_a_score_to_the_data_version(remote, first, tmp_path):
    client, tracked = MlflowClient(remote.mlflow_uri), remote.tracked(first)
    assert tracked.keys() == {"run", *(step["name"] for step in first["steps"])}
    assert {run.info.status for run in tracked.values()} == {"FINISHED"}
    for score in first["scores"]:
        name = f"{score['benchmark']}/{score['policy']}/{score['metric']}"
        evaluation = tracked[f"evaluate-{score['benchmark']}"]
        assert evaluation.data.metrics[name] == pytest.approx(score["mean"])

    store = Store(StoreConfig(uri=remote.store, scratch=str(tmp_path)))
    version = Run.open(store, first["run"]).output("snapshot").digest
    step = "evaluate-sim-closed-loop"
    for maker in ("posttrain", "midtrain", "pretrain"):
        (made,) = tracked[maker].outputs.model_outputs
        assert made.model_id in [used.model_id for used in tracked[step].inputs.model_inputs]
        model = client.get_logged_model(made.model_id)
        assert model.tags["roadworks.uri"] == first["checkpoints"][f"{maker}/seed-0"]
        for run in (tracked[step], tracked[maker]):
            assert [used.dataset.digest for used in run.inputs.dataset_inputs] == [version]
        step = maker

    page = client.download_artifacts(tracked["run"].info.run_id, "report.html", str(tmp_path))
    assert Path(page).read_bytes() == Path(first["report"]).read_bytes()


def test_another_machine_reuses_everything(remote, first, tmp_path):
    second = remote.run(tmp_path, "tracking.enabled=false")
    assert {step["status"] for step in second["steps"]} == {"cached"}
    assert second["scores"] == first["scores"]


def test_no_secret_reaches_the_store_or_mlflow(remote, first):
    files = open_files(remote.store)
    texts = [files.read(name) for name in files.listing("") if name.endswith((".json", ".txt"))]
    texts += [repr(run).encode() for run in remote.tracked(first).values()]
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in b"".join(texts)


@pytest.mark.parametrize(
    ("suffix", "variables", "status"),
    [
        ("-missing", {}, 2),
        ("", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, 2),
        ("", {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}, 1),
    ],
    ids=["no bucket", "wrong secret", "no server"],
)
def test_a_store_out_of_reach_gives_one_line(bucket, tmp_path, suffix, variables, status):
    done = roadworks(tmp_path, "run", "profile=smoke", f"store.uri={bucket}{suffix}", **variables)
    assert done.returncode == status
    (line,) = done.stderr.splitlines()
    assert bucket in line
    assert "hunter2" not in line
