"""The compiled Argo steps as pods, with the chart's account, S3 server and MLflow."""

import base64
import json
import re
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import yaml
from names import address_of
from releases import compile_pipeline
from trial import NAMESPACE, OVERRIDES
from walker import Walk

from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.results import Curves
from roadworks.store.runs import Run

STORE = "s3://roadworks/store"
STAGES = ("pretrain", "midtrain", "posttrain")


@pytest.fixture(scope="module")
def walk(trial, tmp_path_factory):
    """A function that runs the compiled template."""
    release, values = trial
    folder = tmp_path_factory.mktemp("argo")
    file = compile_pipeline("argo", values, folder / "argo.yaml", *OVERRIDES, f"store.uri={STORE}")
    template = yaml.safe_load(file.read_text())
    return lambda **options: Walk(release.kubeconfig, template, folder, **options).run()


@pytest.fixture(scope="module")
def store(trial, tmp_path_factory):
    release, _ = trial
    with pytest.MonkeyPatch.context() as patch:
        for name, value in release.get("secret", "roadworks-s3")["data"].items():
            patch.setenv(name, base64.b64decode(value).decode())
        address = address_of(release.kubeconfig, NAMESPACE, "roadworks-s3")
        patch.setenv("AWS_ENDPOINT_URL", f"http://{address}:8333")
        yield Store(StoreConfig(uri=STORE, scratch=str(tmp_path_factory.mktemp("scratch"))))


@pytest.fixture(scope="module")
def first(walk, store):
    """A run whose first training pod is deleted once it has learnt something."""

    def delete_midway(task, delete_pod):
        if task == "pretrain" and Run.open(store, "latest").read(task, Curves.file_name):
            delete_pod()

    return walk(watch=delete_midway)


def scores_of(walk):
    return json.loads(walk.values["tasks.finish.outputs.parameters.scores"])


def ask_mlflow(release, path, body=None):
    address = address_of(release.kubeconfig, NAMESPACE, "roadworks-mlflow")
    headers = {"Host": "roadworks-mlflow:5000", "Content-Type": "application/json"}
    request = Request(f"http://{address}:5000{path}", body and json.dumps(body).encode(), headers)
    with urlopen(request, timeout=60) as reply:
        return reply.read()


def test_the_scores_are_those_of_a_local_run(first, local_scores):
    assert set(first.endings.values()) == {"Succeeded"}
    assert scores_of(first) == local_scores


def test_a_training_pod_deleted_midway_resumes(first):
    _, second_try = first.logs["pretrain"]
    assert 0 < int(re.search(r"resumes at step (\d+)", second_try)[1]) < 250


def test_a_second_run_starts_no_gpu_pod(first, walk):
    second = walk()
    assert [second.endings[stage] for stage in STAGES] == ["Skipped"] * 3
    assert scores_of(second) == scores_of(first)


def test_a_wrong_override_is_not_tried_again(walk):
    wrong = walk(overrides="pretrain.no_such_setting=1")
    [only_try] = wrong.logs["start"]
    assert "no_such_setting" in only_try
    assert wrong.endings["pretrain"] == wrong.endings["report"] == "Omitted"


def test_mlflow_still_has_the_run_and_its_report_after_a_reinstall(first, trial):
    release, values = trial
    release.helm("uninstall", "--wait", "--cascade=foreground")
    release.apply(f"--values={values}", "--wait", "--timeout=10m")
    query = {"experiment_ids": ["1"], "filter": "tags.`roadworks.step` = 'run'"}
    run = json.loads(ask_mlflow(release, "/api/2.0/mlflow/runs/search", query))["runs"][-1]
    assert run["info"]["status"] == "FINISHED"
    metrics = {one["key"]: one["value"] for one in run["data"]["metrics"]}
    assert metrics.items() >= scores_of(first).items()
    report = ask_mlflow(release, f"/get-artifact?path=report.html&run_id={run['info']['run_id']}")
    assert b"posttrain" in report


def test_the_s3_server_refuses_a_request_without_a_key(trial):
    address = address_of(trial[0].kubeconfig, NAMESPACE, "roadworks-s3")
    with pytest.raises(HTTPError, match="403"):
        urlopen(f"http://{address}:8333/roadworks", timeout=60)
