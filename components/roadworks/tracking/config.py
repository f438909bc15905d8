import os

from roadworks.settings import NonEmpty, Settings
from roadworks.store.config import home


class TrackingConfig(Settings):
    enabled: bool
    experiment: NonEmpty[str]


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


# MLflow otherwise reports its use to its makers, and fetches a catalogue of models.
QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
