"""Follows a checkpoint's recorded inputs back to its data, and to the weights it began with."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from roadworks.logs.versions import Snapshot
from roadworks.policies.config import WEIGHTS_FILE
from roadworks.store.artifacts import Artifact, Checksum, Link, Store
from roadworks.store.threads import in_threads

_TRAINED = "checkpoint"
_GONE = "the store has lost {path}"
_FOREIGN = "the checkpoint {digest} was trained outside this store"


@dataclass(frozen=True)
class Ancestor:
    """One stage's checkpoint. What the store has lost is None."""

    checkpoint: Artifact
    cache: Artifact | None
    snapshot: Artifact | None


@dataclass
class Ancestry:
    stages: list[Ancestor] = field(default_factory=list)
    """The checkpoint itself, and then all whose weights it inherits."""
    weights: Link | None = None
    """The random or downloaded ones at the root."""
    gaps: list[str] = field(default_factory=list)
    """Why some of its data is unknown."""


class Genealogy:
    """Reads each manifest once, since the checkpoints of a run share most of their ancestors."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._manifests: dict[str, Artifact | None] = {}
        self._by_weights: dict[Checksum | None, Artifact] | None = None

    def of(self, checkpoint: Link) -> Ancestry:
        found, artifact = Ancestry(), self._follow(checkpoint)
        while isinstance(artifact, Artifact):
            if _is_root(artifact):
                found.weights = artifact.link
                return found
            if artifact.identity.kind != _TRAINED:
                artifact = self._original(artifact)
                continue
            if any(stage.checkpoint.path == artifact.path for stage in found.stages):
                return found  # a stage that left its weights as they were
            cache = self._follow(artifact.inputs["cache"])
            snapshot = cache if isinstance(cache, str) else self._follow(cache.inputs["snapshot"])
            found.gaps += [snapshot] if isinstance(snapshot, str) else []
            found.stages.append(Ancestor(artifact, _known(cache), _known(snapshot)))
            artifact = self._follow(artifact.inputs["start"])
        found.gaps.append(artifact)
        return found

    def data_of(self, checkpoints: Iterable[Link]) -> tuple[list[Ancestor], list[str]]:
        """One ancestor for each known cache behind the checkpoints, and the gaps."""
        lines = [self.of(checkpoint) for checkpoint in checkpoints]
        stages = (stage for line in lines for stage in line.stages)
        by_cache = {one.cache.path: one for one in stages if one.cache and one.snapshot}
        return list(by_cache.values()), sorted({gap for line in lines for gap in line.gaps})

    def _follow(self, link: Link) -> Artifact | str:
        """The artifact, or why there is none."""
        if link.path not in self._manifests:
            self._manifests[link.path] = self.store.manifest(link.path)
        return self._manifests[link.path] or _GONE.format(path=link.path)

    def _original(self, copy: Artifact) -> Artifact | str:
        """A warm start or an imported folder has only its bytes to tell whose weights they are."""
        if self._by_weights is None:
            folder = f"artifacts/{_TRAINED}"
            names = self.store.files.listing(folder)
            paths = sorted({f"{folder}/{name.rpartition('/')[0]}" for name in names})
            trained = filter(None, in_threads(self.store.manifest, paths))
            newest_first = sorted(trained, key=lambda one: one.path.split("/")[-1], reverse=True)
            self._by_weights = {one.files[WEIGHTS_FILE]: one for one in newest_first}
        original = self._by_weights.get(copy.files.get(WEIGHTS_FILE))
        return original or _FOREIGN.format(digest=copy.digest)


def _is_root(artifact: Artifact) -> bool:
    """While there is no champion, a warm start is a copy of the initial weights."""
    initial = artifact.inputs.get("weights")
    return artifact.identity.kind == "weights" or bool(
        initial and initial.digest == artifact.digest
    )


def _known(found: Artifact | str) -> Artifact | None:
    return None if isinstance(found, str) else found


def snapshot_behind(store: Store, checkpoint: Link) -> Snapshot | None:
    """That of its last stage. None for a checkpoint from elsewhere, or if the records are gone."""
    stages = Genealogy(store).of(checkpoint).stages
    return Snapshot.of(store, stages[0].snapshot) if stages and stages[0].snapshot else None
