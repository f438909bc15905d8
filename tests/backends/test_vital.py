"""VITAL at full size, on the engines."""

import yaml
from cluster_parts import call, require
from google.protobuf.json_format import ParseDict
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec

FULL = ("recipe=vital", "profile=full")
STEPS = {"tokenizer", "basis", "planner", "hard-scenes", "actor", "evaluate-navsim-v1"}


def test_argo_takes_it(operator, tmp_path, kubeconfig):
    require("argo")
    operator().call("compile", "argo", *FULL, "-o", file := tmp_path / "pipeline.yaml")
    call(kubeconfig, "argo", "lint", "--offline", file)
    assert {one["name"] for one in yaml.safe_load(file.read_text())["spec"]["templates"]} > STEPS


def test_kubeflow_takes_it(operator, tmp_path):
    operator().call("compile", "kubeflow", *FULL, "-o", file := tmp_path / "pipeline.yaml")
    spec, _ = yaml.safe_load_all(file.read_text())
    ParseDict(spec, PipelineSpec())
    assert {f"exec-{step}" for step in STEPS} < spec["deploymentSpec"]["executors"].keys()
