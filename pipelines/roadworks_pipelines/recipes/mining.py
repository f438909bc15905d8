"""The steps in which a stage's seeds drive in the simulator, to learn from it or to be chosen."""

from roadworks.mining.config import Search, Simulator
from roadworks.settings import module_of
from roadworks.steps.config import DrivingStep, MineStep, TuneStep
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import generated, readers


def add_mining(
    graph: Graph, run: RunConfig, stage: str, simulator: Simulator, search: Search
) -> list[str]:
    """Returns the shards."""
    shards = []
    for number in range(search.shards):
        config = MineStep(
            stage=stage,
            simulator=simulator,
            data=run.data,
            device=run.device,
            search=search,
            jpeg_quality=run.cache.jpeg_quality,
            shard=(number, search.shards),
        )
        aliases = {"search": f"mining.{search.kind}"}
        name = f"mine-{search.kind}-{number}"
        shards.append(_add(graph, run, name, "mine", config, ["index-cache"], aliases))
    return shards


def add_tuning(graph: Graph, run: RunConfig, stage: str, simulator: Simulator) -> str:
    driver = run.driver.in_effect()
    config = TuneStep(
        stage=stage, simulator=simulator, data=run.data, device=run.device, driver=driver
    )
    return _add(graph, run, "tune", "tune", config, [], {})


def _add(
    graph: Graph,
    run: RunConfig,
    name: str,
    component: str,
    config: DrivingStep,
    also_after: list[str],
    aliases: dict[str, str],
) -> str:
    networks = graph.steps[config.stage].modules
    step = Step(
        name,
        component,
        config,
        run.resources.evaluate,
        inputs=["snapshot", *generated(graph), *also_after, config.stage],
        modules=[module_of(config.simulator.target), *networks, *readers(run)],
        aliases={"simulator": "mining.simulator", **aliases},
    )
    return graph.add(step)
