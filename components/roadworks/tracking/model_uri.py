"""From a registry URI to a checkpoint folder."""

from pathlib import Path

from roadworks.errors import UsageError
from roadworks.store.artifacts import Store, unique_name
from roadworks.tracking.champions import champion_named
from roadworks.tracking.config import prepare_for_mlflow, tracking_uri


def checkpoint_folder(store: Store, uri: str) -> Path:
    """A local folder for `models:/NAME@ALIAS` or `models:/NAME/VERSION`.

    The store's own champion needs no MLflow.
    """
    if champion := champion_named(store, uri):
        return store.open(champion.checkpoint)
    return _downloaded(uri, store.scratch / "models" / unique_name())


def _downloaded(uri: str, folder: Path) -> Path:
    prepare_for_mlflow()
    import mlflow

    folder.mkdir(parents=True)
    mlflow.set_tracking_uri(tracking_uri())
    try:
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(folder)))
    except mlflow.MlflowException as error:
        raise UsageError(f"Cannot download {uri} from MLflow ({error.error_code}).") from None
