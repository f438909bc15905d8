"""The other recipes at full size, on the engines."""

import pytest
import yaml
from cluster_parts import call, require
from google.protobuf.json_format import ParseDict
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec

STEPS = {  # the first trains
    "pilot": ["base", "mine-pairs-0", "preference", "mine-recoveries-7", "recovery", "tune"],
    "vital": ["tokenizer", "basis", "planner", "hard-scenes", "actor", "evaluate-navsim-v1"],
    "drivelaw": ["motion", "detail", "planning", "features", "evaluate-video"],
}
pytestmark = pytest.mark.parametrize("recipe", STEPS)


def compiled(operator, engine, recipe, file):
    operator().call("compile", engine, f"recipe={recipe}", "profile=full", "-o", file)
    return next(yaml.safe_load_all(file.read_text()))


def test_argo_takes_it(operator, tmp_path, kubeconfig, recipe):
    require("argo")
    workflow = compiled(operator, "argo", recipe, file := tmp_path / "pipeline.yaml")
    call(kubeconfig, "argo", "lint", "--offline", file)
    templates = {one["name"]: one for one in workflow["spec"]["templates"]}
    training, *_ = (templates[step]["container"] for step in STEPS[recipe])
    assert training["resources"]["limits"]["nvidia.com/gpu"] == "8"


def test_kubeflow_takes_it(operator, tmp_path, recipe):
    ParseDict(spec := compiled(operator, "kubeflow", recipe, tmp_path / "it.yaml"), PipelineSpec())
    executors = spec["deploymentSpec"]["executors"]
    training, *_ = (executors[f"exec-{step}"]["container"] for step in STEPS[recipe])
    assert training["resources"]["accelerator"]["resourceCount"] == "8"
