"""A recipe is a config class with one short method: settings in, graph of steps out."""

from roadworks.errors import UsageError
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.checks import check_names
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.evaluation import evaluation
from roadworks_pipelines.recipes.sweep import sweep


def build_graph(config: RunConfig) -> Graph:
    if config.evaluated is not None and config.sweep is not None:
        raise UsageError("A sweep trains its variants: use `roadworks run`.")
    if config.evaluated is not None:
        return evaluation(config, config.evaluated)
    if config.sweep is not None:
        return sweep(config, config.sweep, build_graph)
    graph = config.graph()
    check_names(graph)
    return graph
