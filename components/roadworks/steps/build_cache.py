"""Builds the stores of one shard's logs, each unless it exists."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from roadworks.cache.build import StoreRecipe, build_store
from roadworks.cache.summary import LogSummary, ShardSummary
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.steps.config import CacheShardStep
from roadworks.steps.context import Context, Part
from roadworks.store.artifacts import Artifact


def run(context: Context) -> None:
    config = context.config(CacheShardStep)
    number, shards = config.shard
    logs = context.read("snapshot", Snapshot).having("train", "val")[number::shards]
    recipes = {
        name: StoreRecipe(
            observation=config.observation,
            labels=config.labels,
            cache=config.cache,
            missing_camera=config.data.missing_camera,
            reader=source.reader,
            rate_hz=source.rate_hz,
            max_route_kink_deg=source.max_route_kink_deg,
        )
        for name, source in config.data.sources.items()
    }
    jobs = [
        (log, context.part("log-cache", recipes[log.source].identity(), {"log": log.digest}))
        for log in logs
    ]
    stores = context.map(partial(_store, recipes, context.log_roots(config.data)), jobs)
    summaries = {}
    for log, store in zip(logs, stores, strict=True):
        context.parts[log.name] = store.link
        summaries[log.name] = LogSummary.of(context.store, store)
    context.write(ShardSummary(logs=summaries))
    built = sum(store.run == context.run.id for store in stores)
    print(f"Built {built} stores, and reused {len(stores) - built}.")


def _store(
    recipes: Mapping[str, StoreRecipe], roots: Mapping[str, Path], job: tuple[LogVersion, Part]
) -> Artifact:
    log, part = job
    return part.find_or_build(
        lambda out: build_store(log.checked_folder(roots), recipes[log.source], out)
    )
