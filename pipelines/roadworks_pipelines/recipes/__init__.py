"""One short function per recipe: config in, graph of steps out."""

from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.checks import check_names
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.evaluation import evaluation
from roadworks_pipelines.recipes.transfuser import transfuser

_RECIPES = {"transfuser": transfuser}


def build_graph(config: RunConfig) -> Graph:
    if config.evaluated is not None:
        return evaluation(config, config.evaluated)
    graph = _RECIPES[config.recipe](config)
    check_names(graph)
    return graph
