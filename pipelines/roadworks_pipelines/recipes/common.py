"""The stretches of graph that recipes share, from the cache to the promotion."""

from collections.abc import Mapping, Sequence

from roadworks.benchmarks.config import OfficialBenchmarkConfig
from roadworks.driver.fitting import check_driver
from roadworks.policies.config import NetworkConfig, NetworkSpec
from roadworks.reporting.config import ContestStep, ModelStep, PromotionRule, VerdictStep
from roadworks.settings import Settings, module_of
from roadworks.steps import config as steps
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import generated, readers
from roadworks_pipelines.recipes.official import add_official


def add_weights(graph: Graph, run: RunConfig, model: NetworkConfig) -> str:
    config = steps.WeightsStep(observation=run.observation, labels=run.labels, model=model)
    modules = [module_of(model.target)]
    return graph.add(Step("weights", "weights", config, run.resources.other, modules=modules))


def add_start(graph: Graph, run: RunConfig, weights: str) -> str:
    """The step from which the first stage starts."""
    if not run.promote.warm_start:
        return weights
    config = ModelStep(model=run.promote.model)
    return _add_uncached(graph, run, "warm-start", config, [weights, "index-cache"])


def add_stage(
    graph: Graph,
    run: RunConfig,
    name: str,
    stage: StageConfig,
    model: NetworkConfig,
    start: str,
    *,
    samples_from: str | None = None,
    mined_by: Sequence[str] = (),
    weights_from: str | None = None,
) -> str:
    config = steps.TrainStep(
        observation=run.observation,
        labels=run.labels,
        model=model,
        stage=stage,
        seeds=tuple(sorted(run.seeds)),
        start_from=start,
        samples_from=samples_from,
        mined_by=tuple(mined_by),
        weights_from=weights_from,
        device=run.device,
    )
    step = Step(
        name,
        "train",
        config,
        run.resources.train,
        inputs=["index-cache", start, *mined_by, *filter(None, [samples_from, weights_from])],
        modules=[module_of(model.target)],
        aliases={"stage": name},
    )
    return graph.add(step)


def add_scores(
    graph: Graph,
    run: RunConfig,
    stages: Sequence[str],
    scored: Sequence[str],
    also_reported: Mapping[str, str] = {},
) -> None:
    """Every benchmark on the `scored` stages, a report on all `stages`, and any promotion.

    `also_reported` names the recipe's own evaluations, which have no say in a promotion.
    """
    for stage in scored:
        if isinstance(trained := graph.steps[stage].config, NetworkSpec):
            check_driver(trained.model, run.driver)
    if not run.promote.enabled:
        _add_report(graph, run, stages, {**_add_evaluations(graph, run, scored), **also_reported})
        return
    model, last = run.promote.model, scored[-1]
    config = ContestStep(model=model, stage=last, driver=run.driver.in_effect())
    panel = ["tune"] if "tune" in graph.steps else []
    contest = _add_uncached(graph, run, "contest", config, ["snapshot", last, *panel])
    evaluations = _add_evaluations(graph, run, scored, contest)
    verdict = _add_verdict(graph, run, last, evaluations)
    report = _add_report(graph, run, stages, {**evaluations, **also_reported}, verdict)
    _add_uncached(graph, run, "promote", ModelStep(model=model), [verdict, report])


def _add_evaluations(
    graph: Graph, run: RunConfig, scored: Sequence[str], *also_after: str
) -> dict[str, str]:
    networks = [module for stage in scored for module in graph.steps[stage].modules]
    evaluations: dict[str, str] = {}
    for name, benchmark in run.benchmarks.items():
        if benchmark is None:
            continue
        if isinstance(benchmark, OfficialBenchmarkConfig):  # too costly for more than one stage
            evaluations[name] = add_official(graph, run, name, benchmark, scored[-1], also_after)
            continue
        config = steps.EvaluateStep(
            name=name,
            benchmark=benchmark,
            data=run.data,
            stages=tuple(scored),
            controls=run.controls,
            driver=run.driver.in_effect(),
            device=run.device,
        )
        step = Step(
            f"evaluate-{name}",
            "evaluate",
            config,
            run.resources.evaluate,
            inputs=["snapshot", *generated(graph), *scored, *also_after],
            modules=[module_of(benchmark.target), *networks, *readers(run)],
            aliases={"benchmark": f"benchmarks.{name}"},
        )
        evaluations[name] = graph.add(step)
    return evaluations


def _add_verdict(graph: Graph, run: RunConfig, stage: str, evaluations: Mapping[str, str]) -> str:
    rule = PromotionRule(**run.promote.model_dump(include=set(PromotionRule.model_fields)))
    config = VerdictStep(
        model=run.promote.model,
        stage=stage,
        driver=run.driver.in_effect(),
        rule=rule,
        reuse_log_names=run.data.reuse_log_names,
        benchmarks=dict(evaluations),
    )
    start = ["warm-start"] if run.promote.warm_start else []
    inputs = ["snapshot", "index-cache", *start, stage, "contest"]
    return _add_uncached(graph, run, "verdict", config, inputs, list(evaluations.values()))


def _add_report(
    graph: Graph,
    run: RunConfig,
    stages: Sequence[str],
    evaluations: Mapping[str, str],
    *also_after: str,
) -> str:
    title = run.evaluated.name if run.evaluated else f"{run.recipe}, {run.profile} profile"
    config = steps.ReportStep(title=title, stages=tuple(stages), benchmarks=dict(evaluations))
    data = [name for name in ("snapshot", "index-cache") if name in graph.steps]
    inputs, optional = [*data, *stages], [*evaluations.values(), *also_after]
    return graph.add(Step("report", "report", config, run.resources.other, inputs, optional))


def _add_uncached(
    graph: Graph,
    run: RunConfig,
    name: str,
    config: Settings,
    inputs: Sequence[str],
    optional: Sequence[str] = (),
) -> str:
    """A step that reads who is champion, which no key can tell."""
    component, resources = name.replace("-", "_"), run.resources.other
    return graph.add(Step(name, component, config, resources, inputs, optional, always_runs=True))
