"""A data version as an MLflow dataset, and a checkpoint as a logged model."""

import json

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModel

from roadworks.store.artifacts import Artifact, Link, Store
from roadworks.store.files import in_s3
from roadworks.store.results import data_name

CHECKPOINT_TAG = "roadworks.checkpoint"


def dataset_of(store: Store, data: Artifact, context: str) -> DatasetInput:
    """`data` is a snapshot, or an official benchmark's list of scenes."""
    uri = store.files.uri(data.path)
    dataset = Dataset(
        data_name(data), data.digest, "s3" if in_s3(uri) else "local", json.dumps({"uri": uri})
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])


class Models:
    """One logged model for each checkpoint, however many runs reuse it.

    Its files stay in the store, until it is registered.
    """

    def __init__(self, client: MlflowClient, experiment: str, store: Store) -> None:
        self._client, self._experiment, self._store = client, experiment, store
        self._ids: dict[str, str] = {}
        self.source_runs: dict[str, str | None] = {}
        """For each model that has been looked up, the MLflow run that trained it."""

    def find(self, checkpoint: Link) -> str | None:
        if checkpoint.digest not in self._ids:
            query = f"tags.`{CHECKPOINT_TAG}` = '{checkpoint.digest}'"
            for found in self._client.search_logged_models(
                [self._experiment], query, max_results=1
            ):
                self._ids[checkpoint.digest] = found.model_id
                self.source_runs[found.model_id] = found.source_run_id
        return self._ids.get(checkpoint.digest)

    def id_of(self, checkpoint: Link, name: str, source_run: str | None = None) -> str:
        """`name` is `stage/seed-N`."""
        if self.find(checkpoint) is None:
            uri = self._store.files.uri(checkpoint.path)
            tags = {CHECKPOINT_TAG: checkpoint.digest, "roadworks.uri": uri}
            name = name.replace("/", "-")
            model = self._client.create_logged_model(self._experiment, name, source_run, tags)
            self._client.finalize_logged_model(model.model_id, "READY")
            self._ids[checkpoint.digest] = model.model_id
            self.source_runs[model.model_id] = source_run
        return self._ids[checkpoint.digest]

    def uploaded(self, checkpoint: Link, name: str) -> LoggedModel | None:
        """With its files in MLflow's own storage. None if the store no longer has them."""
        if self._store.manifest(checkpoint.path) is None:
            return None
        model = self.id_of(checkpoint, name)
        self._client.log_model_artifacts(model, str(self._store.open(checkpoint)))
        return self._client.get_logged_model(model)
