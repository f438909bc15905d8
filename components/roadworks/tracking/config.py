import os

from roadworks.settings import NonEmpty, Settings
from roadworks.store.config import home


class TrackingConfig(Settings):
    enabled: bool
    experiment: NonEmpty[str]


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def page_file(run_id: str) -> str:
    """The file in the store that says where, on its server, MLflow shows a run."""
    return f"runs/{run_id}/mlflow.txt"


# MLflow otherwise reports its use to its makers, and fetches a catalogue of models.
QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_CLIENT_DEFAULTS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own retries take minutes, and the next mirror makes up for what one misses.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}


def prepare_for_mlflow() -> None:
    """Call it before importing MLflow, which reads the environment as it loads."""
    os.environ.update(QUIET_MLFLOW | _CLIENT_DEFAULTS | dict(os.environ))
