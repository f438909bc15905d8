"""MLflow's model registry as a mirror of the champions' history."""

from contextlib import suppress

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from roadworks.store.results import CHAMPION
from roadworks.tracking.champions import Champion, History
from roadworks.tracking.lineage import CHECKPOINT_TAG, Models

_VERSION_TAG = "roadworks.version"
_LONGEST_DESCRIPTION = 5000  # MLflow's column


def register(client: MlflowClient, models: Models, history: History) -> None:
    """Follows the whole history, whichever run is mirrored. So the alias never moves back."""
    if history.current is None:
        return
    registered = _registered_model(client, history.model)
    versions = {
        (found.tags.get(_VERSION_TAG), found.tags.get(CHECKPOINT_TAG)): str(found.version)
        for found in client.search_model_versions(f"name = '{history.model}'")
    }
    for champion in history.champions:
        version = versions.get((str(champion.version), champion.checkpoint.digest))
        version = version or _add_version(client, models, history, champion)
    if version and str(registered.aliases.get(CHAMPION)) != version:
        client.set_registered_model_alias(history.model, CHAMPION, version)


def _registered_model(client: MlflowClient, name: str) -> RegisteredModel:
    with suppress(MlflowException):
        return client.get_registered_model(name)
    return client.create_registered_model(name)


def _add_version(
    client: MlflowClient, models: Models, history: History, champion: Champion
) -> str | None:
    if (model := models.uploaded(champion.checkpoint, champion.name)) is None:
        return None
    tags = {
        _VERSION_TAG: str(champion.version),
        CHECKPOINT_TAG: champion.checkpoint.digest,
        "roadworks.run": champion.run,
    }
    added = client.create_model_version(
        history.model,
        model.artifact_location,
        model.source_run_id,
        tags,
        description=history.card(champion.version)[:_LONGEST_DESCRIPTION],
        model_id=model.model_id,
    )
    return str(added.version)
