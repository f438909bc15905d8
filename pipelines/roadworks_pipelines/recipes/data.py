"""The stretch of graph from logs to the cache."""

from roadworks.settings import module_of
from roadworks.steps import config as steps
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.config import RunConfig


def add_snapshot(graph: Graph, run: RunConfig) -> None:
    resources = run.resources
    if any(source.root is None for source in run.data.sources.values()):
        graph.add(
            Step("generate", "generate", steps.GenerateStep(world=run.world), resources.generate)
        )
    snapshot, pieces = steps.SnapshotStep(data=run.data), generated(graph)
    if any(source.root is not None for source in run.data.sources.values()):
        pieces += _add_hashing(graph, run)
    graph.add(Step("snapshot", "snapshot", snapshot, resources.other, pieces))


def add_cache(graph: Graph, run: RunConfig) -> None:
    """From logs to `index-cache`."""
    add_snapshot(graph, run)
    resources, shards = run.resources, []
    for number in range(run.cache.shards):
        config = steps.CacheShardStep(
            data=run.data,
            observation=run.observation,
            labels=run.labels,
            cache=run.cache,
            shard=(number, run.cache.shards),
        )
        name, inputs = f"build-cache-{number}", ["snapshot", *generated(graph)]
        step = Step(name, "build_cache", config, resources.cache, inputs, modules=readers(run))
        shards.append(graph.add(step))
    inputs = ["snapshot", *shards]
    graph.add(Step("index-cache", "index_cache", steps.IndexStep(), resources.other, inputs))


def _add_hashing(graph: Graph, run: RunConfig) -> list[str]:
    """One list of the user's own logs, and the shards that hash them."""
    resources, shards = run.resources, []
    graph.add(Step("list-logs", "list_logs", steps.SnapshotStep(data=run.data), resources.other))
    for number in range(run.cache.shards):
        config = steps.HashShardStep(data=run.data, shard=(number, run.cache.shards))
        step = Step(f"hash-logs-{number}", "hash_logs", config, resources.cache, ["list-logs"])
        shards.append(graph.add(step))
    return shards


def generated(graph: Graph) -> list[str]:
    return ["generate"] if "generate" in graph.steps else []


def readers(run: RunConfig) -> list[str]:
    return [module_of(source.reader) for source in run.data.sources.values()]
