"""The stretches of graph that recipes share, from the cache to the report."""

from collections.abc import Mapping, Sequence

from roadworks.policies.config import NetworkConfig
from roadworks.settings import module_of
from roadworks.steps import config as steps
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import generated, readers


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
            inputs=["snapshot", *generated(graph), *scored],
            modules=[module_of(benchmark.target), *networks, *readers(run)],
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
