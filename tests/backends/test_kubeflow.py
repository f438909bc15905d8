import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
import yaml
from google.protobuf.json_format import ParseDict
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig, PipelineSpec, PlatformSpec


@pytest.fixture
def compiled(operator, tmp_path):
    def compile(*overrides, **cluster):
        operator(**cluster).call(
            "compile", "kubeflow", *overrides, "-o", tmp_path / "pipeline.yaml"
        )
        return list(yaml.safe_load_all((tmp_path / "pipeline.yaml").read_text()))

    return compile


def tasks_of(spec):
    dags = [one["dag"] for one in [spec["root"], *spec["components"].values()] if "dag" in one]
    return {name: task for dag in dags for name, task in dag["tasks"].items()}


def test_the_full_pipeline_parses_and_gives_each_step_its_place(compiled):
    spec, platform = compiled("profile=full", "promote.enabled=true")
    ParseDict(spec, PipelineSpec())
    ParseDict(spec["deploymentSpec"], PipelineDeploymentConfig())
    ParseDict(platform, PlatformSpec())
    places = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    for place in places.values():
        ParseDict(place, KubernetesExecutorConfig())

    containers = {
        name: one["container"] for name, one in spec["deploymentSpec"]["executors"].items()
    }
    resources, place = containers["exec-midtrain"]["resources"], places["exec-midtrain"]
    assert resources["accelerator"]["resourceCount"] == "8"
    assert resources["accelerator"]["resourceType"] == "nvidia.com/gpu"
    assert (resources["resourceCpuRequest"], resources["resourceMemoryLimit"]) == (
        "144",
        "1000000M",
    )
    assert place["nodeSelector"]["labels"] == {"pool": "h100"}
    assert place["tolerations"][0]["key"] == "nvidia.com/gpu"
    assert place["activeDeadlineSeconds"] == str(24 * 3600)
    assert place["emptyDirMounts"][0]["sizeLimit"] == "250000M"
    assert place["pvcMount"][0]["mountPath"] == "/scratch"
    assert len(place["secretAsEnv"][0]["keyToEnv"]) == 2
    for name in ("start", "build-cache-31", "gate-midtrain", "report", "promote"):
        assert "accelerator" not in containers[f"exec-{name}"]["resources"]

    tasks = tasks_of(spec)
    assert not any(task.get("cachingOptions") for task in tasks.values())
    assert tasks["gate-midtrain"]["dependentTasks"] == ["gated-pretrain", "index-cache"]
    assert tasks["gated-midtrain"]["dependentTasks"] == ["gate-midtrain"]
    retries = tasks["midtrain"]["retryPolicy"]
    assert (retries["maxRetryCount"], retries["policy"]) == (2, "POLICY_ALWAYS")
    assert retries["backoffMaxDuration"] == f"{3 * 24 * 3600}s"
    regardless = [
        name for name, task in tasks.items() if task.get("triggerPolicy", {}).get("strategy")
    ]
    assert regardless == ["finish"]


def test_an_older_server_gets_no_retry_policy(compiled):
    spec, _ = compiled("profile=smoke", kubeflow_retry_policy=False)
    assert "policy" not in tasks_of(spec)["midtrain"]["retryPolicy"]


@pytest.fixture
def server(test_data):
    """A stand-in that answers only requests which KFP's own API schema allows."""
    if not (files := sorted(test_data.glob("k8s-schemas/kfp-*/*.swagger.json"))):
        pytest.skip("the test data has no KFP API schema")
    swagger, kept = json.loads(files[-1].read_text()), {"runs": [], "recurringruns": [], "ends": []}
    for definition in swagger["definitions"].values():
        if "properties" in definition:
            definition["additionalProperties"] = False
    swagger["definitions"]["protobufValue"] = {}
    swagger["definitions"]["v2beta1RuntimeConfig"]["properties"]["parameters"] = {"type": "object"}

    def check(method, path, query, body):
        [operation] = [
            methods[method]
            for template, methods in swagger["paths"].items()
            if method in methods and re.fullmatch(re.sub(r"\{\w+\}", "[^/:]+", template), path)
        ]
        parameters = {one["name"]: one for one in operation.get("parameters", ())}
        assert query.keys() <= parameters.keys()
        for parameter in parameters.values():
            if parameter["in"] == "body":
                jsonschema.validate(
                    body, parameter["schema"] | {"definitions": swagger["definitions"]}
                )

    def answer(method, what, body):
        if what == "experiments":
            return {"experiments": [{"experiment_id": "e", "display_name": "roadworks"}]}
        if method == "post" and what in kept:
            key = "run_id" if what == "runs" else "recurring_run_id"
            kept[what].append(body | {key: f"id{len(kept[what])}"})
            return kept[what][-1]
        if what == "recurringruns":
            return {"recurringRuns": kept[what]}
        if method != "get":
            kept["ends"].append(what)
        return {"state": "RUNNING"}

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, method = urlsplit(self.path), self.command.lower()
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            check(method, url.path, parse_qs(url.query), body)
            self.send_response(200)
            self.end_headers()
            what = url.path.removeprefix("/apis/v2beta1/")
            self.wfile.write(json.dumps(answer(method, what, body)).encode())

        do_GET = do_POST = do_DELETE = respond

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever).start()
        yield f"http://127.0.0.1:{http.server_port}", kept
        http.shutdown()


def test_submit_status_cancel(operator, server):
    host, kept = server
    home = operator(kubeflow_host=host)
    run = home.json("submit", "--backend=kubeflow", "profile=smoke")["run"]
    [sent] = kept["runs"]
    assert (sent["runtime_config"]["parameters"], sent["service_account"]) == (
        {"run": run},
        "steps",
    )
    ParseDict(sent["pipeline_spec"]["pipeline_spec"], PipelineSpec())
    assert home.json("status")["engine"]["phase"] == "Running"
    home.call("cancel", run)
    assert kept["ends"] == ["runs/id0:terminate"]
    assert home.json("status")["status"] == "interrupted"


def test_a_new_schedule_replaces_the_old(operator, server):
    host, kept = server
    for cron in ("0 2 * * *", "30 3 * * *"):
        operator(kubeflow_host=host).call("schedule", "--backend=kubeflow", f"--cron={cron}")
    newest = kept["recurringruns"][-1]
    assert newest["trigger"] == {"cron_schedule": {"cron": "0 30 3 * * *"}}
    assert (newest["max_concurrency"], newest["no_catchup"]) == ("1", True)
    assert "promote" in tasks_of(newest["pipeline_spec"]["pipeline_spec"])
    assert kept["ends"] == ["recurringruns/id0"]
