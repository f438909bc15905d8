"""Opens MLflow and the run's experiment, also when several first runs do so at once."""

from filelock import FileLock
from mlflow import MlflowClient, set_tracking_uri
from mlflow.exceptions import MlflowException

from roadworks.store.config import home
from roadworks.tracking.config import tracking_uri

_TRAINING_PAGES = {"mlflow.experimentKind": "custom_model_development"}  # and not those for LLMs


def connect(experiment: str) -> tuple[MlflowClient, str]:
    """The client, and the experiment's id."""
    uri = tracking_uri()
    set_tracking_uri(uri)  # the registry looks models up through this, whatever its client says
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):  # two processes would both create SQLite's tables
        client = MlflowClient(uri)
    if (found := client.get_experiment_by_name(experiment)) is None:
        # Without a server, MLflow would put files into the working directory.
        location = None if uri.startswith("http") else (home() / "mlflow").as_uri()
        try:
            return client, client.create_experiment(experiment, location, _TRAINING_PAGES)
        except MlflowException:
            if (found := client.get_experiment_by_name(experiment)) is None:
                raise
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return client, found.experiment_id
