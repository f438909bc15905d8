"""Gives a version to one shard of the listed logs."""

from roadworks.logs.catalog import Catalog
from roadworks.logs.hasher import Hasher, page_of
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.steps.config import HashShardStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    config, catalog = context.config(HashShardStep), context.read("list-logs", Catalog)
    number, shards = config.shard
    logs = [log for log in catalog.logs if page_of(log) % shards == number]
    versions: list[LogVersion] = []
    hashed = 0
    for source, root in context.log_roots(config.data).items():
        hasher = Hasher(root, catalog.maps[source], context.store.files, afresh=context.forced)
        for version in hasher.versions([log for log in logs if log.source == source]):
            versions.append(version)
            context.progress = len(versions) / len(logs)
        hashed += len(hasher.hashed)
    context.write(Snapshot(logs=versions, rejected=catalog.rejected[number::shards]))
    print(f"{len(versions)} logs. Hashed {hashed} files.")
