"""A data version as an MLflow dataset, and a checkpoint as a logged model."""

import json

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag

from roadworks.store.artifacts import Artifact, Link, Store

_CHECKPOINT_TAG = "roadworks.checkpoint"


def dataset_of(store: Store, snapshot: Artifact, context: str) -> DatasetInput:
    source = json.dumps({"uri": store.files.uri(snapshot.path)})
    name = "+".join(snapshot.identity.config["data"]["sources"])
    dataset = Dataset(name, snapshot.digest, "local", source)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])


class Models:
    """One logged model for each checkpoint, however many runs reuse it. Its files stay in the store."""

    def __init__(self, client: MlflowClient, experiment: str, store: Store) -> None:
        self._client, self._experiment, self._store = client, experiment, store
        self._ids: dict[str, str] = {}

    def id_of(self, checkpoint: Link, name: str, source_run: str) -> str:
        if checkpoint.digest not in self._ids:
            query = f"tags.`{_CHECKPOINT_TAG}` = '{checkpoint.digest}'"
            found = self._client.search_logged_models([self._experiment], query, max_results=1)
            model_id = found[0].model_id if found else self._create(checkpoint, name, source_run)
            self._ids[checkpoint.digest] = model_id
        return self._ids[checkpoint.digest]

    def _create(self, checkpoint: Link, name: str, source_run: str) -> str:
        tags = {
            _CHECKPOINT_TAG: checkpoint.digest,
            "roadworks.uri": self._store.files.uri(checkpoint.path),
        }
        model = self._client.create_logged_model(self._experiment, name, source_run, tags)
        self._client.finalize_logged_model(model.model_id, "READY")
        return str(model.model_id)
