"""Run these through `make test-cluster`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from cluster_parts import call
from names import name_server
from node import ADDRESS, confined, load, node
from releases import ROADWORKS, Release
from trial import NAMESPACE, OVERRIDES, write_values

os.environ.update(AWS_EC2_METADATA_DISABLED="true", MLFLOW_DISABLE_TELEMETRY="true")
if not confined():
    pytest.exit(__doc__, 2)


@pytest.fixture(scope="session")
def local_scores(tmp_path_factory):
    """Under the names that an engine shows."""
    home = {"ROADWORKS_HOME": str(tmp_path_factory.mktemp("local"))}
    command = [ROADWORKS, "run", *OVERRIDES, "store.uri=null", "tracking.enabled=false", "--json"]
    scores = json.loads(subprocess.check_output(command, env=os.environ | home))["scores"]
    means = {"{benchmark}/{policy}/{metric}".format(**one): one["mean"] for one in scores}
    assert any("/posttrain/" in name for name in means)
    return means


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The kubeconfig of a node that claims to have an H100."""
    images = Path(os.environ["ROADWORKS_CLUSTER_DIR"]) / "containerd"
    with (
        node(tmp_path_factory.mktemp("node"), images) as kubeconfig,
        name_server(kubeconfig, ADDRESS),
    ):
        names = ("roadworks-cpu", "roadworks-cuda", "roadworks-mlflow", "postgres", "s3")
        load(*(f"localhost/{name}:test" for name in names))
        gpu = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "1"}}})
        call(kubeconfig, "kubectl", "patch", "node/node", "--subresource=status", "-p", gpu)
        label = "nvidia.com/gpu.product=NVIDIA-H100-80GB-HBM3"
        call(kubeconfig, "kubectl", "label", "node/node", label)
        yield kubeconfig


@pytest.fixture(scope="session")
def trial(cluster, tmp_path_factory):
    """The chart's trial example with its servers ready, and its values file."""
    folder = tmp_path_factory.mktemp("trial")
    call(cluster, "kubectl", "create", "namespace", NAMESPACE)
    for part in ("postgres", "s3"):
        _add_volume(cluster, folder / part)
    release, values = Release(cluster, NAMESPACE), write_values(folder)
    release.apply(f"--values={values}", "--wait", "--timeout=10m")
    return release, values


def _add_volume(kubeconfig, folder):
    folder.mkdir()
    folder.chmod(0o777)  # fsGroup does not apply to a folder of the host
    spec = {
        "capacity": {"storage": "1Ti"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(folder)},
        "claimRef": {"namespace": NAMESPACE, "name": f"roadworks-{folder.name}"},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": folder.name}}
    call(kubeconfig, "kubectl", "create", "-f-", stdin=json.dumps(volume | {"spec": spec}))
