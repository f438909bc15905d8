"""The stretches of graph that recipes share."""

from collections.abc import Mapping, Sequence

from roadworks.policies.config import NetworkConfig
from roadworks.settings import module_of
from roadworks.steps import config as steps
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.config import RunConfig


def add_cache(graph: Graph, run: RunConfig) -> None:
    """From logs to `index-cache`."""
    resources = run.resources
    if any(source.root is None for source in run.data.sources.values()):
        graph.add(
            Step("generate", "generate", steps.GenerateStep(world=run.world), resources.generate)
        )
    snapshot = steps.SnapshotStep(data=run.data)
    graph.add(Step("snapshot", "snapshot", snapshot, resources.other, _generated(graph)))
    shards = []
    for number in range(run.cache.shards):
        config = steps.CacheShardStep(
            data=run.data,
            observation=run.observation,
            labels=run.labels,
            cache=run.cache,
            shard=(number, run.cache.shards),
        )
        name, inputs = f"build-cache-{number}", ["snapshot", *_generated(graph)]
        step = Step(name, "build_cache", config, resources.cache, inputs, modules=_readers(run))
        shards.append(graph.add(step))
    inputs = ["snapshot", *shards]
    graph.add(Step("index-cache", "index_cache", steps.IndexStep(), resources.other, inputs))


def add_weights(graph: Graph, run: RunConfig, model: NetworkConfig) -> str:
    config = steps.WeightsStep(observation=run.observation, labels=run.labels, model=model)
    modules = [module_of(model.target)]
    return graph.add(Step("weights", "weights", config, run.resources.other, modules=modules))


def add_stage(
    graph: Graph, run: RunConfig, name: str, stage: StageConfig, model: NetworkConfig, start: str
) -> str:
    config = steps.TrainStep(
        observation=run.observation,
        labels=run.labels,
        model=model,
        stage=stage,
        seeds=tuple(sorted(run.seeds)),
        start_from=start,
        device=run.device,
    )
    step = Step(
        name,
        "train",
        config,
        run.resources.train,
        inputs=["index-cache", start],
        modules=[module_of(model.target)],
        aliases={"stage": name},
    )
    return graph.add(step)


def add_scores(graph: Graph, run: RunConfig, stages: Sequence[str], scored: Sequence[str]) -> None:
    """Every benchmark on the `scored` stages, and a report on all `stages`."""
    networks = [module for stage in scored for module in graph.steps[stage].modules]
    evaluations: dict[str, str] = {}
    for name, benchmark in run.benchmarks.items():
        if benchmark is None:
            continue
        config = steps.EvaluateStep(
            name=name,
            benchmark=benchmark,
            data=run.data,
            stages=tuple(scored),
            controls=run.controls,
            device=run.device,
        )
        step = Step(
            f"evaluate-{name}",
            "evaluate",
            config,
            run.resources.evaluate,
            inputs=["snapshot", *_generated(graph), *scored],
            modules=[module_of(benchmark.target), *networks, *_readers(run)],
            aliases={"benchmark": f"benchmarks.{name}"},
        )
        evaluations[name] = graph.add(step)
    _add_report(graph, run, stages, evaluations)


def _add_report(
    graph: Graph, run: RunConfig, stages: Sequence[str], evaluations: Mapping[str, str]
) -> None:
    title = f"{run.recipe}, {run.profile} profile"
    config = steps.ReportStep(title=title, stages=tuple(stages), benchmarks=dict(evaluations))
    inputs, optional = ["snapshot", "index-cache", *stages], list(evaluations.values())
    graph.add(Step("report", "report", config, run.resources.other, inputs, optional))


def _generated(graph: Graph) -> list[str]:
    return ["generate"] if "generate" in graph.steps else []


def _readers(run: RunConfig) -> list[str]:
    return [module_of(source.reader) for source in run.data.sources.values()]
