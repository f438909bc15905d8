"""Builds the stores of one shard's logs, each unless it exists."""

from collections.abc import Mapping
from functools import partial

from roadworks.cache.build import StoreRecipe, build_store
from roadworks.cache.summary import LogSummary, ShardSummary
from roadworks.logs.roots import DataRoot
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.steps.config import CacheShardStep
from roadworks.steps.context import Context, Part
from roadworks.store.artifacts import Artifact
from roadworks.store.threads import in_threads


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
    found = in_threads(Part.find, [part for _, part in jobs])
    missing = [job for job, store in zip(jobs, found, strict=True) if store is None]
    roots = context.log_roots(config.data) if missing else {}
    built = iter(context.map(partial(_build, recipes, roots), missing))
    stores = {log.name: store or next(built) for log, store in zip(logs, found, strict=True)}
    context.parts = {name: store.link for name, store in stores.items()}
    summaries = in_threads(partial(LogSummary.of, context.store), stores.values())
    context.write(ShardSummary(logs=dict(zip(stores, summaries, strict=True))))
    print(f"Built {len(missing)} stores, and reused {len(stores) - len(missing)}.")


def _build(
    recipes: Mapping[str, StoreRecipe], roots: Mapping[str, DataRoot], job: tuple[LogVersion, Part]
) -> Artifact:
    log, part = job
    with log.borrowed(roots) as folder:
        return part.build(partial(build_store, folder, recipes[log.source]))
