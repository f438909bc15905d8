import json

import pytest
import yaml
from cluster_parts import call, get, require

from roadworks_pipelines.backends.pods import Compiled
from roadworks_pipelines.cli.compose import amend_config

FULL = ("profile=full", "promote.enabled=true")


def by_name(items):
    return {item["name"]: item for item in items}


@pytest.fixture
def compiled(operator, tmp_path):
    def compile(*overrides):
        operator().call("compile", "argo", *overrides, "-o", tmp_path / "pipeline.yaml")
        return yaml.safe_load((tmp_path / "pipeline.yaml").read_text())

    return compile


def test_the_full_pipeline_passes_lint_and_the_api_server(compiled, tmp_path, kubeconfig):
    require("argo")
    compiled(*FULL)
    call(kubeconfig, "argo", "lint", "--offline", tmp_path / "pipeline.yaml")
    manifest = (tmp_path / "pipeline.yaml").read_text().replace("namespace: roadworks", "", 1)
    call(kubeconfig, "kubectl", "apply", "--server-side", "--dry-run=server", "-f-", stdin=manifest)


def test_each_step_has_its_own_place_and_resources(compiled):
    templates = by_name(compiled(*FULL)["spec"]["templates"])
    training = templates["midtrain"]
    assert training["container"]["image"] == "steps/cuda:1"
    assert training["container"]["resources"]["limits"] == {
        "memory": "1000000M",
        "nvidia.com/gpu": "8",
    }
    assert training["container"]["resources"]["requests"]["cpu"] == "144"
    assert training["nodeSelector"] == {"pool": "h100"}
    assert training["tolerations"][0]["key"] == "nvidia.com/gpu"
    assert training["activeDeadlineSeconds"] == 24 * 3600
    volumes = by_name(training["volumes"])
    assert volumes["scratch"]["persistentVolumeClaim"] == {"claimName": "nvme"}
    assert volumes["shared-memory"]["emptyDir"] == {"medium": "Memory", "sizeLimit": "250000M"}
    secret = by_name(training["container"]["env"])["AWS_SECRET_ACCESS_KEY"]
    assert secret["valueFrom"]["secretKeyRef"]["name"] == "bucket"
    retries = training["retryStrategy"]
    assert (retries["limit"], retries["retryPolicy"]) == ("2", "Always")
    assert retries["expression"] == 'lastRetry.exitCode != "2"'
    for name in ("start", "build-cache-31", "gate-midtrain", "report", "promote", "finish"):
        assert templates[name]["nodeSelector"] == {"pool": "cpu"}
        assert "nvidia.com/gpu" not in json.dumps(templates[name]["container"]["resources"])


def test_a_gate_stands_before_each_gpu_step_and_the_report_outlives_a_benchmark(compiled):
    spec = compiled("profile=smoke", "resources.train.gpus=1")["spec"]
    tasks = by_name(by_name(spec["templates"])["pipeline"]["dag"]["tasks"])
    assert [name for name in tasks if "when" in tasks[name]] == [
        "pretrain",
        "midtrain",
        "posttrain",
    ]
    assert tasks["midtrain"]["depends"] == "gate-midtrain.Succeeded"
    assert "(pretrain.Succeeded || pretrain.Skipped)" in tasks["gate-midtrain"]["depends"]
    assert "evaluate-open-loop.Failed" in tasks["report"]["depends"]
    assert "posttrain.Failed" not in tasks["report"]["depends"]


def test_the_config_travels_as_one_string_that_no_engine_expands(compiled):
    name = "{{workflow.name}} $(AWS_SECRET_ACCESS_KEY)"
    spec = compiled("posttrain.lr=2e-05", f"tracking.experiment='{name}'")["spec"]
    arguments = by_name(spec["templates"])["start"]["container"]["args"]
    [text] = [word.removeprefix("--compiled=") for word in arguments if "--compiled=" in word]
    assert "{{" not in text
    assert "$" not in text
    config = amend_config(Compiled.model_validate_json(text).config, [])
    assert (config.posttrain.lr, config.tracking.experiment) == (2e-05, name)


def test_submit_status_cancel(operator, kubeconfig, namespace):
    home = operator(kubeconfig, namespace=namespace)
    run = home.json("submit", "--backend=argo", "profile=smoke")["run"]
    [workflow] = get(kubeconfig, namespace, "workflows")["items"]
    assert by_name(workflow["spec"]["arguments"]["parameters"])["run"]["value"] == run
    waiting = home.json("status")
    assert (waiting["status"], waiting["engine"]["phase"]) == ("running", "Pending")

    home.call("cancel", "latest")
    assert get(kubeconfig, namespace, "workflows")["items"][0]["spec"]["shutdown"] == "Stop"
    assert home.json("status", run)["status"] == "interrupted"
    call(kubeconfig, "kubectl", "delete", "workflows", "--all", "-n", namespace)
    assert "not running" in home.call("cancel", run, status=2).stderr


def test_a_rerun_is_submitted_with_the_recorded_inputs(operator, home, kubeconfig, namespace):
    home = operator(kubeconfig, home.path, namespace=namespace)
    rerun = home.json("rerun", "latest", "posttrain", "--backend=argo")
    states = {step["name"]: step["status"] for step in rerun["steps"]}
    assert [states[name] for name in ("midtrain", "posttrain", "report")] == [
        "cached",
        "pending",
        "skipped",
    ]
    call(kubeconfig, "kubectl", "delete", "workflows", "--all", "-n", namespace)
    gone = home.json("status")
    assert (gone["status"], gone["engine"]["phase"]) == ("interrupted", "Deleted")


def test_a_schedule_is_made_replaced_and_removed(operator, kubeconfig, namespace):
    home = operator(kubeconfig, namespace=namespace)
    home.call("schedule", "--backend=argo", "profile=smoke")
    home.call("schedule", "--backend=argo", "--cron=30 1 * * 1-5", "benchmarks=[sim-closed-loop]")
    [cron] = get(kubeconfig, namespace, "cronworkflows")["items"]
    assert (cron["spec"]["schedules"], cron["spec"]["concurrencyPolicy"]) == (
        ["30 1 * * 1-5"],
        "Forbid",
    )
    name = cron["spec"]["workflowSpec"]["workflowTemplateRef"]["name"]
    template = get(kubeconfig, namespace, "workflowtemplate", name)["spec"]
    assert {"promote", "evaluate-open-loop"} & by_name(template["templates"]).keys() == {"promote"}
    assert template["synchronization"]["mutexes"] == [{"name": "driver-nightly"}]

    assert "422" in home.call("schedule", "--backend=argo", "--cron=x 2 * * *", status=2).stderr
    home.call("schedule", "--backend=argo", "--remove")
    assert get(kubeconfig, namespace, "cronworkflows")["items"] == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"claims": {}}, "Pods cannot reach"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "hunter2"}}, "looks like a secret"),
        ({"env": {"MLFLOW_TRACKING_URI": "https://me:hunter2@mlflow"}}, "looks like a secret"),
        ({"env": {"WANDB_API_KEY": "hunter2"}}, "looks like a secret"),
        ({"mlflow_url": "https://me:hunter2@mlflow"}, "looks like a secret"),
        ({"namespce": "x"}, "cluster.namespce"),
        ({}, "No usable kubeconfig"),
    ],
)
def test_a_bad_cluster_config_is_named(operator, changes, message):
    [line] = operator(**changes).call("submit", "--backend=argo", status=2).stderr.splitlines()
    assert message in line
    assert "hunter2" not in line
