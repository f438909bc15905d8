"""Which of a run's evaluation logs have a say in a promotion."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from roadworks.logs.versions import LogVersion
from roadworks.reporting.leakage import log_id
from roadworks.tracking.champions import SceneList

_PIN_AGAIN = "A new name in promote.scene_list pins the present logs."


class Admission(NamedTuple):
    barred: set[str]
    """The evaluation logs that do not count."""
    objections: list[str]
    notes: list[str]


def admit(
    pinned: SceneList,
    logs: Mapping[str, str],
    trained_on: Iterable[LogVersion],
    reuse_log_names: Collection[str],
) -> Admission:
    """`logs` has the digest of each of today's. `trained_on` is what either model has seen."""

    def marks(name: str, digest: str) -> set[str]:
        """One drive keeps its content, or its name within its dataset, from split to split."""
        return {digest, log_id(name, reuse_log_names)}

    seen = {mark for log in trained_on for mark in marks(log.name, log.digest)}
    lost = sorted(name for name, digest in pinned.logs.items() if logs.get(name) != digest)
    arrived = logs.keys() - pinned.logs.keys()
    leaked = {name for name in logs.keys() - arrived if seen & marks(name, logs[name])}

    objections, notes = [], [f"The scene list {pinned.name!r} pins {_logs(pinned.logs)}."]
    if lost:
        objections.append(
            f"{_logs(lost)} of the scene list changed or vanished, such as {lost[0]}."
        )
        notes.append(_PIN_AGAIN)
    elif arrived:
        notes.append(f"Not counted, as newer than the list: {_logs(arrived)}. {_PIN_AGAIN}")
    if leaked:
        notes.append(f"Not counted, as a champion trained on them: {_logs(leaked)}.")
    return Admission(arrived | leaked, objections, notes)


def _logs(names: Collection[str]) -> str:
    return "1 log" if len(names) == 1 else f"{len(names)} logs"
