"""A sweep on the engines."""

import yaml
from cluster_parts import call, require

FULL = ("profile=full", "sweep=ablations")


def test_argo_takes_a_full_sweep(operator, tmp_path, kubeconfig):
    require("argo")
    operator().call("compile", "argo", *FULL, "-o", file := tmp_path / "pipeline.yaml")
    call(kubeconfig, "argo", "lint", "--offline", file)
    templates = {one["name"]: one for one in yaml.safe_load(file.read_text())["spec"]["templates"]}
    # Linux refuses a longer argument.
    assert max(map(len, templates["start"]["container"]["args"])) < 128 * 1024
    tasks = {task["name"]: task for task in templates["pipeline"]["dag"]["tasks"]}
    assert "regression-evaluate-hugsim.Failed" in tasks["sweep"]["depends"]


def test_kubeflow_takes_a_sweep(operator, tmp_path):
    file = tmp_path / "pipeline.yaml"
    operator().call("compile", "kubeflow", "sweep=ablations", "resources.train.gpus=1", "-o", file)
    spec, _ = yaml.safe_load_all(file.read_text())
    assert {"exec-regression-midtrain", "exec-sweep"} <= spec["deploymentSpec"]["executors"].keys()
