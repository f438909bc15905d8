"""Follows a checkpoint's recorded inputs back to its data."""

from roadworks.logs.versions import Snapshot
from roadworks.store.artifacts import Link, Store


def snapshot_behind(store: Store, checkpoint: Link) -> Snapshot | None:
    """None for a checkpoint from elsewhere, or if the records are gone."""
    artifact = store.manifest(checkpoint.path)
    for name in ("cache", "snapshot"):
        link = artifact.inputs.get(name) if artifact else None
        artifact = store.manifest(link.path) if link else None
    return Snapshot.of(store, artifact) if artifact else None
