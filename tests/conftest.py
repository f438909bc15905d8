import os
from pathlib import Path

import pytest

pytest_plugins = ["servers", "cluster_parts", "commands"]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
)
for name in (
    "ROADWORKS_HOME",
    "ROADWORKS_STORE",
    "ROADWORKS_CLUSTER",
    "ROADWORKS_CONFIGS",
    "ROADWORKS_DRIVER",
    "MLFLOW_TRACKING_URI",
):
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def test_data():
    if "ROADWORKS_TEST_DATA" not in os.environ:
        pytest.skip("set ROADWORKS_TEST_DATA to the folder that holds real-logs/")
    return Path(os.environ["ROADWORKS_TEST_DATA"]).resolve()
