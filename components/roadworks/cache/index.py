"""A table of every sample in the cache, the same however the logs were sharded."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from roadworks.cache.summary import LogSummary
from roadworks.errors import UsageError
from roadworks.logs.catalog import Rejection
from roadworks.logs.footprint import Footprints
from roadworks.logs.versions import Snapshot
from roadworks.scene.geometry import Array
from roadworks.store.results import DataCounts, JsonFile, RoleCounts

Table = dict[str, Array]

SAMPLES_FILE = "samples.safetensors"
"""A row per sample: `log` (into the sorted names of the index's parts), `position` in that log's
store, `validation`, `rendered`, `mapped`, `braking` and `route_left_m`."""


class Rejections(JsonFile):
    file_name = "rejected.json"
    logs: list[Rejection]
    samples: dict[str, dict[str, int]]
    """By log, then by reason."""


def write_index(snapshot: Snapshot, summaries: Mapping[str, LogSummary], out: Path) -> list[str]:
    """Returns the names of the logs that have samples."""
    rejected = snapshot.rejected + [
        Rejection(log=name, reason=summary.unusable, detail=summary.detail)
        for name, summary in sorted(summaries.items())
        if summary.unusable
    ]
    logs = [log for log in snapshot.having("train", "val") if not summaries[log.name].unusable]
    roles = {"train": RoleCounts(), "val": RoleCounts()}
    tables = []
    for row, log in enumerate(logs):
        summary, role = summaries[log.name], "train" if "train" in log.roles else "val"
        count = len(summary.braking)
        tables.append(table_of(row, summary, validation=role == "val"))
        roles[role].logs += 1
        roles[role].samples += count
        roles[role].rendered_samples += count * summary.rendered

    by_log = {name: summary.rejected_samples for name, summary in sorted(summaries.items())}
    counts = DataCounts(
        roles=roles,
        rejected_logs=Counter(rejection.reason for rejection in rejected),
        rejected_samples=sum(map(Counter, by_log.values()), Counter()),
    )
    _require_samples(counts)
    _require_clips([summaries[log.name] for log in logs if "train" in log.roles])
    safetensors.numpy.save_file(joined(tables), out / SAMPLES_FILE)
    trained = {log.name: summaries[log.name].footprint for log in logs if "train" in log.roles}
    footprints = Footprints(logs={name: one for name, one in trained.items() if one})
    for file in (counts, footprints, Rejections(logs=rejected, samples=by_log)):
        (out / file.file_name).write_bytes(file.encoded())
    return [log.name for log in logs]


def table_of(log: int, summary: LogSummary, validation: bool = False) -> Table:
    """The rows of one store."""
    count = len(summary.braking)
    return {
        "log": np.full(count, log, np.int32),
        "position": np.arange(count, dtype=np.int32),
        "validation": np.full(count, validation),
        "rendered": np.full(count, summary.rendered),
        "mapped": np.full(count, summary.has_map),
        "braking": np.array(summary.braking, bool),
        "route_left_m": np.array(summary.route_left_m, np.float32),
    }


def joined(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _require_samples(counts: DataCounts) -> None:
    for role, count in counts.roles.items():
        if count.samples == 0:
            reasons = ", ".join(f"{why} ({logs})" for why, logs in counts.rejected_logs.items())
            renderable = any(re.fullmatch(r"no \w+ camera", why) for why in counts.rejected_logs)
            hint = " data.missing_camera=render draws one from the map." if renderable else ""
            raise UsageError(f"The {role} split has no samples. Logs rejected: {reasons}.{hint}")


def _require_clips(training: Sequence[LogSummary]) -> None:
    if unseen_s := set.intersection(*(set(summary.ends_before_s) for summary in training)):
        raise UsageError(
            f"labels.future_s asks for a frame {min(unseen_s):g} s ahead, "
            "but every training log ends before that."
        )
