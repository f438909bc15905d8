"""The pods' own commands, started here in the order in which an engine would."""

import json
import re
import shutil
import signal
from pathlib import Path

import data_roots
import pytest
from commands import SMOKE, having
from mlflow import MlflowClient

from roadworks_pipelines import pod
from roadworks_pipelines.backends.config import ClusterConfig
from roadworks_pipelines.backends.pods import Pipeline
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.recipes import build_graph

BROKEN = "+benchmarks.broken={kind:plugin,target:'json:NoSuchBenchmark'}"


@pytest.fixture
def job(home, tmp_path, monkeypatch):
    monkeypatch.setenv("ROADWORKS_HOME", str(home.path))
    monkeypatch.setattr("roadworks_pipelines.backends.pods.SCRATCH", str(tmp_path))
    handler = signal.getsignal(signal.SIGTERM)
    yield lambda *overrides: Job(tmp_path, [*SMOKE, "resources.train.gpus=1", *overrides])
    signal.signal(signal.SIGTERM, handler)


class Job:
    def __init__(self, folder, overrides):
        config, self.folder = compose_config(overrides), folder
        cluster = ClusterConfig(mlflow_url="https://mlflow.example")
        settings = config.model_dump(mode="json")
        self.pipeline = Pipeline(build_graph(config), settings, tuple(overrides), cluster)
        self.claimed_gpus, self.statuses = [], {}

    def call(self, one, *options):
        return pod.main([*one.arguments, "--job=uid", *options])

    def start(self, **parameters):
        given = [f"--{name}={value}" for name, value in parameters.items()]
        return self.call(self.pipeline.start("argo"), "--job-name=name", *given)

    def run_steps(self, *options, until=None):
        for step in self.pipeline.graph.steps.values():
            if step.name == until:
                break
            if gate := self.pipeline.gate(step):
                assert self.call(gate, f"--answer={self.folder}/needed") == 0
                if (self.folder / "needed").read_text() == "false":
                    continue
                self.claimed_gpus.append(step.name)
            self.statuses[step.name] = self.call(self.pipeline.step(step), *options)

    def finish(self, *options):
        return self.call(self.pipeline.finish(), *options)


def test_with_nothing_new_no_gpu_is_claimed_and_the_results_are_shown(
    job, home, smoke_run, tmp_path
):
    night = job()
    assert night.start() == night.start() == 0  # a second try of the pod records no second run
    night.run_steps()
    executor = {
        "outputs": {
            "outputFile": f"{tmp_path}/kfp.json",
            "artifacts": {"scores": {"artifacts": [{}]}},
        }
    }
    files = [f"--{name}={tmp_path}/{name}" for name in ("summary", "scores", "report")]
    assert night.finish(*files, f"--kfp-executor={json.dumps(executor)}") == 0
    assert night.claimed_gpus == []
    newest, _ = home.json("runs")["runs"]
    assert (newest["status"], newest["scores"]) == ("succeeded", smoke_run[1]["scores"])
    scores = json.loads((tmp_path / "scores").read_text())
    assert scores["sim-closed-loop/expert/score"] == 100
    [shown] = json.loads((tmp_path / "kfp.json").read_text())["artifacts"]["scores"]["artifacts"]
    assert shown["metadata"] == scores
    assert newest["run"] in (tmp_path / "summary").read_text()
    assert (tmp_path / "report").read_bytes() == Path(smoke_run[1]["report"]).read_bytes()


def test_a_sweep_keeps_its_variants_without_its_file(job, home, tmp_path):
    (file := tmp_path / "mine.yaml").write_text("midtrained: [posttrain=null]")
    sweep = job(f"sweep={file}", "benchmarks=[open-loop]")
    file.unlink()
    assert sweep.start(overrides="midtrain.save_every_s=5") == 0
    sweep.run_steps()
    assert sweep.finish() == 0
    assert sweep.claimed_gpus == []
    assert home.json("status")["sweep"]["rows"][1]["difference"]["scenes"] > 0


def test_the_engines_page_links_to_the_run_in_mlflow(job, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    tracked = job("tracking.enabled=true")
    tracked.start()
    tracked.run_steps()
    tracked.finish(f"--summary={tmp_path}/summary")
    link = r"\(https://mlflow.example/#/experiments/\d+/runs/(\w+)\)"
    [linked] = re.findall(link, (tmp_path / "summary").read_text())
    shown = MlflowClient(uri).get_run(linked)
    assert shown.info.status == "FINISHED"
    assert 0 <= shown.data.metrics["sim-closed-loop/score"] <= 100


def test_a_forced_step_alone_claims_a_gpu(job, home):
    forced = job()
    assert forced.start(force="posttrain", overrides="posttrain.save_every_s=5") == 0
    forced.run_steps()
    assert forced.finish() == 0
    assert forced.claimed_gpus == ["posttrain"]
    assert "posttrain" in having(home.json("status"), "ran")
    assert "Seed 0" in home.call("logs", "latest", "posttrain").stdout


def test_a_rerun_from_the_engines_page_keeps_the_recorded_inputs(job, home, smoke_run):
    rerun = job()
    assert (
        rerun.start(rerun=smoke_run[1]["run"], force="report", overrides="resources.train.gpus=1")
        == 0
    )
    rerun.run_steps()
    assert rerun.finish() == 0
    assert having(home.json("status"), "ran") == ["report"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"overrides": "cache.shards=3"}, "shape of the compiled graph"),
        ({"overrides": "benchmarks.open-loop=null"}, "shape of the compiled graph"),
        ({"overrides": "resources.train.gpus=8"}, "pretrain.resources.gpus: 1 → 8"),
        ({"overrides": "store.uri=elsewhere"}, "store.uri is fixed"),
        ({"overrides": "profile=full"}, "a different experiment"),
        ({"overrides": "posttrain.lrr=1"}, "Did you mean posttrain.lr?"),
        ({"overrides": "posttrain.lr='1"}, "Cannot read the overrides"),
        ({"force": "training"}, "no step training"),
        ({"rerun": "latest"}, "needs a step"),
        ({"run": "latest"}, "has started before"),
    ],
)
def test_the_first_pod_refuses_bad_parameters(job, home, capsys, parameters, message):
    assert job().start(**parameters) == 2
    assert message in capsys.readouterr().err
    assert len(list(home.path.glob("store/runs/*"))) == 1


def test_a_config_error_is_not_retried_and_the_report_says_what_is_missing(job, home):
    on_kubeflow = job(BROKEN)
    on_kubeflow.start()
    on_kubeflow.run_steps("--exit-zero", until="report")
    assert set(on_kubeflow.statuses.values()) == {0}
    assert on_kubeflow.call(on_kubeflow.pipeline.conclude()) == 2
    assert on_kubeflow.finish() == 2
    outcome = home.json("status")
    assert (outcome["status"], having(outcome, "failed")) == ("failed", ["evaluate-broken"])
    assert "missing: its evaluation failed" in Path(outcome["report"]).read_text()


def test_logs_that_are_gone_fail_the_run_with_the_reason(job, home, tmp_path):
    data_roots.put_logs(str(root := tmp_path / "data"), "town_train/a", "town_val/b")
    night = job("data=logs", f"data.root={root}")
    shutil.rmtree(root)
    assert night.start() == 0
    night.run_steps("--exit-zero")
    assert night.call(night.pipeline.conclude()) == 2
    assert night.finish() == 2
    outcome = home.json("status")
    assert outcome["status"] == "failed"
    assert [f"The data folder {root} does not exist."] == [
        step["error"] for step in outcome["steps"] if step["error"]
    ]
