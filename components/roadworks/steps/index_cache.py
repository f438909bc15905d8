"""Gathers the shards into the one cache that training reads."""

from roadworks.cache.index import write_index
from roadworks.cache.summary import LogSummary, ShardSummary
from roadworks.logs.versions import Snapshot
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link
from roadworks.store.results import DataCounts


def run(context: Context) -> None:
    summaries: dict[str, LogSummary] = {}
    stores: dict[str, Link] = {}
    for name, artifact in context.inputs.items():
        if name != "snapshot":
            summaries |= context.read(name, ShardSummary).logs
            stores |= artifact.parts
    usable = write_index(context.read("snapshot", Snapshot), summaries, context.out)
    context.parts = {name: stores[name] for name in usable}
    print((context.out / DataCounts.file_name).read_text())
