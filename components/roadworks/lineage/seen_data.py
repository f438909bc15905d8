"""Gathers the logs that some checkpoints, and all their ancestors, were trained on."""

from collections.abc import Iterable

import pandas as pd

from roadworks.lineage.ancestry import Genealogy
from roadworks.logs.footprint import Footprints
from roadworks.logs.versions import Snapshot
from roadworks.reporting.leakage import LOG_COLUMNS, SeenData
from roadworks.store.artifacts import Link, Store


def seen_data(store: Store, checkpoints: Iterable[Link]) -> SeenData:
    """From each cache's index and snapshot. It opens no log."""
    ancestors, gaps = Genealogy(store).data_of(checkpoints)
    trained: dict[tuple[str, str], tuple[str | None, ...]] = {}
    validated: set[str] = set()
    for one in ancestors:
        assert one.cache is not None
        assert one.snapshot is not None
        snapshot, footprints = Snapshot.of(store, one.snapshot), Footprints.of(store, one.cache)
        if snapshot is None or footprints is None:
            gaps.append(f"the store has lost the list of logs in {one.cache.path}")
            continue
        validated |= {log.digest for log in snapshot.having("val")}
        for log in snapshot.logs:
            if mark := footprints.logs.get(log.name):
                trained[log.name, log.digest] = mark.motion, mark.map_frame, mark.track
    logs = pd.DataFrame([(*log, *marks) for log, marks in trained.items()], columns=LOG_COLUMNS)
    return SeenData(logs, validated, gaps)
