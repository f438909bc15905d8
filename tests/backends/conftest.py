import os
from pathlib import Path

import pytest
import yaml
from commands import Home

# Every setting differs from its default, so that each can be found in what is compiled.
CLUSTER = {
    "name": "driver",
    "service_account": "steps",
    "cpu": {"image": "steps/cpu:1", "node_selector": {"pool": "cpu"}},
    "gpu": {
        "image": "steps/cuda:1",
        "node_selector": {"pool": "h100"},
        "tolerations": [{"key": "nvidia.com/gpu"}],
        "scratch_claim": "nvme",
    },
    "env": {"MLFLOW_TRACKING_URI": "http://mlflow:5000"},
    "secrets": {"bucket": ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]},
    "retries": 2,
}


@pytest.fixture
def operator(tmp_path):
    """Makes a home whose commands are for one cluster. They never see the user's kubeconfig."""

    def make(kubeconfig=os.devnull, home=tmp_path / "home", **changes):
        Path(home, "store").mkdir(parents=True, exist_ok=True)
        claims = {"shared": str(home), "logs": "/data"}
        values = tmp_path / "values.yaml"
        values.write_text(yaml.safe_dump({"cluster": CLUSTER | {"claims": claims} | changes}))
        own = {
            "KUBECONFIG": str(kubeconfig),
            "ROADWORKS_CLUSTER": str(values),
            "HOME": str(tmp_path),
        }
        return Home(Path(home), own)

    return make
