"""The two steps of an official benchmark."""

from collections.abc import Sequence

from roadworks.benchmarks.config import OfficialBenchmarkConfig
from roadworks.benchmarks.official.config import Size
from roadworks.scene.config import FRONT_ONLY
from roadworks.settings import module_of
from roadworks.steps.config import OfficialStep, ScenesStep
from roadworks_pipelines.graph import Graph, Resources, Step
from roadworks_pipelines.recipes.config import RunConfig


def add_official(
    graph: Graph,
    run: RunConfig,
    name: str,
    benchmark: OfficialBenchmarkConfig,
    stage: str,
    also_after: Sequence[str],
) -> str:
    """Returns the step that scores `stage`."""
    adapter, aliases = module_of(benchmark.target), {"benchmark": f"benchmarks.{name}"}
    waiting = Resources(cpus=1, memory_gb=4, gpus=0, hours=benchmark.hours)
    # A checkpoint that exists already tells its own cameras, to the step that scores it.
    cameras = FRONT_ONLY if run.evaluated else run.observation.cameras
    scenes = Step(
        f"scenes-{name}",
        "official.scenes",
        ScenesStep(benchmark=benchmark, cameras=cameras),
        waiting.model_copy(update={"hours": run.resources.other.hours}),
        modules=[adapter],
        aliases=aliases,
        always_runs=True,
    )
    # Ahead of all others, so that a missing simulator ends a local run before it trains.
    graph.steps = {scenes.name: scenes} | graph.steps
    config = OfficialStep(
        name=name,
        benchmark=benchmark,
        scenes_from=scenes.name,
        stage=stage,
        driver=run.driver.in_effect(),
        device=run.device,
        policy_size=Size(**run.resources.evaluate.model_dump(exclude={"hours"})),
    )
    step = Step(
        f"evaluate-{name}",
        "official.evaluate",
        config,
        waiting,
        inputs=[scenes.name, stage, *also_after],
        modules=[adapter, "roadworks.benchmarks.official.sidecar", *graph.steps[stage].modules],
        aliases=aliases,
    )
    return graph.add(step)
