import json

import pytest
import yaml
from cluster_parts import call, require
from releases import CHART, compile_pipeline

pytest_plugins = ["releases"]

VALUES = CHART / "examples/trial.yaml"
STORE = "store.uri=s3://roadworks/store"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """For each engine, a small pipeline and the largest, which stands for the nightly one."""
    folder = tmp_path_factory.mktemp("compiled")
    return {
        engine: [
            compile_pipeline(engine, VALUES, folder / f"{engine}-{size}", f"profile={size}", STORE)
            for size in ("smoke", "full")
        ]
        for engine in ("argo", "kubeflow")
    }


def options(engine, pipeline, nightly=None):
    files = f"pipeline={pipeline}" + (f",nightly.pipeline={nightly}" if nightly else "")
    return f"--values={VALUES}", f"--set=engine={engine}", f"--set-file={files}"


def allowed(release, account, request):
    who = f"--as=system:serviceaccount:{release.namespace}:roadworks-{account}"
    question = ["kubectl", "auth", "can-i", "-n", release.namespace, who, *request.split()]
    return call(release.kubeconfig, *question, check=False).stdout.strip() == "yes"


def test_argo_installs_upgrades_and_uninstalls(release, compiled, tmp_path):
    require("argo")
    small, large = compiled["argo"]
    small_spec, large_spec = (yaml.safe_load(one.read_text())["spec"] for one in (small, large))
    release.apply(*options("argo", small, large), "--set=nightly.cron=30 1 * * *")
    assert release.get("workflowtemplate", "roadworks")["spec"] == small_spec
    nightly = release.get("cronworkflow", "roadworks-nightly")["spec"]
    assert nightly["workflowSpec"] == large_spec
    assert (nightly["schedules"], nightly["concurrencyPolicy"]) == (["30 1 * * *"], "Forbid")
    ours = [one for one in release.manifests() if one["apiVersion"].startswith("argoproj")]
    (tmp_path / "argo.yaml").write_text(yaml.safe_dump_all(ours))
    call(release.kubeconfig, "argo", "lint", "--offline", tmp_path / "argo.yaml")

    assert allowed(release, "steps", "create workflowtaskresults")
    for request in ("get secrets/roadworks-s3", "get pods", "create workflows", "create jobs"):
        assert not allowed(release, "steps", request)

    release.apply(*options("argo", large), "--set=steps.simulator_jobs=true")
    assert allowed(release, "steps", "create jobs")
    assert release.get("workflowtemplate", "roadworks")["spec"] == large_spec
    assert not release.names("cronworkflows")
    release.helm("uninstall")
    assert not release.names("workflowtemplates")


def test_kubeflow_installs_upgrades_and_uninstalls(release, compiled):
    small, large = compiled["kubeflow"]

    def holds(version, file):
        spec = release.get("pipelineversion", version.partition("/")[2])["spec"]
        documents = list(yaml.safe_load_all(file.read_text()))
        return [spec["pipelineSpec"], spec["platformSpec"]] == documents

    release.apply(*options("kubeflow", small, large))
    [first] = release.names("pipelineversions")
    assert holds(first, small)
    nightly = json.loads(release.get("configmap", "roadworks-nightly")["data"]["pipeline.json"])
    documents = list(yaml.safe_load_all(large.read_text()))
    assert [nightly["pipeline_spec"], nightly["platform_spec"]] == documents
    assert release.get("cronjob", "roadworks-nightly")["spec"]["concurrencyPolicy"] == "Forbid"

    assert allowed(release, "steps", "get secrets/mlpipeline-minio-artifact")
    assert not allowed(release, "steps", "get secrets/roadworks-postgres")
    assert not allowed(release, "steps", "create pods")

    release.apply(*options("kubeflow", large))
    [second] = release.names("pipelineversions") - {first}
    assert holds(first, small)
    assert holds(second, large)
    assert not release.names("cronjobs")
    release.helm("uninstall")
    assert not release.names("pipelines")


@pytest.mark.parametrize(("engine", "other"), [("argo", "kubeflow"), ("kubeflow", "argo")])
def test_the_other_engines_file_is_refused(release, compiled, engine, other):
    refused = release.apply(*options(engine, compiled[other][0]), check=False)
    assert f"not what `roadworks compile {engine}` writes" in refused.stderr
