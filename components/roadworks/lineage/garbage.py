"""Finds the artifacts that no kept run and no champion needs, and removes them."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from roadworks.errors import UsageError
from roadworks.lineage.ancestry import Genealogy
from roadworks.policies.config import WEIGHTS_FILE
from roadworks.store.artifacts import Artifact, Store
from roadworks.store.runs import Run
from roadworks.store.threads import in_threads
from roadworks.tracking.champions import History
from roadworks.tracking.lock import RUN_STARTS, exclusively

_DAY_S = 24 * 3600
_AT_ONCE = 200  # well within a lock's lease


@dataclass(frozen=True)
class Garbage:
    artifacts: dict[str, int]
    """The bytes of each. The newest comes first, so that none outlives its inputs."""
    states: dict[str, int]
    """The same for unfinished training."""
    digests: set[str]
    """Of the copies in scratch that go with them."""
    kept_runs: list[str]
    running: list[str]
    known_runs: list[str]

    def by_kind(self) -> dict[str, tuple[int, int]]:
        """The count and the bytes."""
        counts, sizes = Counter[str](), Counter[str]()
        for path, size in (self.artifacts | self.states).items():
            kind = path.removeprefix("artifacts/").partition("/")[0]
            counts[kind] += 1
            sizes[kind] += size
        return {kind: (counts[kind], size) for kind, size in sizes.most_common()}


def find_garbage(store: Store, newest: int, days: float, named: Collection[str]) -> Garbage:
    """A run is kept if it is among the `newest`, younger than `days`, `named` or running."""
    known = store.files.children("runs")
    runs = Run.launched(store)
    statuses = dict(zip((run.id for run in runs), in_threads(Run.status, runs), strict=True))
    running = [run_id for run_id, status in statuses.items() if status == "running"]
    # Where only one step was interrupted, the others go on.
    running += [run.id for run in runs if statuses[run.id] == "interrupted" and run.is_alive()]
    kept = {*running, *(Run.open(store, name).whole.id for name in named)}
    kept |= {run.id for run in runs[:newest]}
    kept |= {run.id for run in runs if time.time() - run.record.created < days * _DAY_S}
    resumable = any(statuses[run_id] != "succeeded" for run_id in kept)

    models = (History(store, name) for name in store.files.children("models"))
    champions = [champion for model in models for champion in model.champions]
    kept |= {champion.run for champion in champions}

    sizes = Counter[str]()
    for name, entry in store.files.listing("artifacts").items():
        if len(folders := name.split("/")[:-1]) >= 3:  # kind, key and attempt
            sizes["/".join(["artifacts", *folders[:3]])] += entry.size
    manifests = {one.path: one for one in in_threads(store.manifest, sizes) if one}
    steps = (step for run in runs if run.id in kept for step in run.steps().values())
    roots = [step.artifact for step in steps if step.artifact]
    roots += [link.path for one in champions for link in (one.checkpoint, one.snapshot)]
    roots += [path for path, one in manifests.items() if one.run in kept]  # of a failed step, too
    needed = _needed_by(roots, manifests, Genealogy(store))

    paths = sorted(sizes.keys() - needed, key=lambda path: path.rpartition("/")[2], reverse=True)
    states = {} if resumable else store.files.listing("resume")
    return Garbage(
        artifacts={path: sizes[path] for path in paths},
        states={f"resume/{name}": entry.size for name, entry in states.items()},
        digests={one.digest for one in manifests.values()}
        - {manifests[path].digest for path in needed},
        kept_runs=sorted(kept),
        running=running,
        known_runs=known,
    )


def _needed_by(
    roots: Sequence[str], manifests: Mapping[str, Artifact], line: Genealogy
) -> set[str]:
    # Lineage learns a checkpoint's stage, code and training time from the step that made it.
    steps = [one for one in manifests.values() if one.identity.kind == "train"]
    makers = {
        part.path: step.path
        for step in steps
        for part in step.parts.values()
        if part.path in manifests and manifests[part.path].run == step.run
    }
    needed, waiting = set(), list(roots)
    while waiting:
        if (path := waiting.pop()) not in needed and (artifact := manifests.get(path)):
            needed.add(path)
            waiting += [*_behind(artifact, line), makers.get(path, path)]
    return needed


def _behind(artifact: Artifact, line: Genealogy) -> Iterator[str]:
    yield from (link.path for link in (*artifact.parts.values(), *artifact.inputs.values()))
    if WEIGHTS_FILE in artifact.files:  # a copy of a checkpoint has no link to it
        yield from (stage.checkpoint.path for stage in line.of(artifact.link).stages)


def remove(store: Store, garbage: Garbage) -> None:
    """A running step may have looked up anything, so it stops when a run starts."""
    if garbage.running:
        raise UsageError(
            f"Nothing was removed, since the run {garbage.running[0]} may still reuse anything. "
            "Wait for it. `roadworks status` finds out whether a run on a cluster has ended."
        )
    paths = list(garbage.artifacts)
    with store.draft() as discarded, _while_no_run_starts(store, garbage):
        in_threads(store.files.delete, garbage.states)
        for digest in garbage.digests:
            with suppress(FileNotFoundError):  # in one move, as half a copy would pass for whole
                store.copy_of(digest).rename(discarded / digest)
    for start in range(0, len(paths), _AT_ONCE):
        with _while_no_run_starts(store, garbage):
            for path in paths[start : start + _AT_ONCE]:
                store.withdraw(path)
        in_threads(store.files.delete_folder, paths[start : start + _AT_ONCE])
    store.drop_abandoned_drafts()


@contextmanager
def _while_no_run_starts(store: Store, garbage: Garbage) -> Iterator[None]:
    with exclusively(store.files, RUN_STARTS):
        if store.files.children("runs") != garbage.known_runs:
            raise UsageError("A run has started, so the rest stays until the next gc.")
        yield
