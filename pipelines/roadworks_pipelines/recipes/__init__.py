"""One short function per recipe: config in, graph of steps out."""

from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.transfuser import transfuser

_RECIPES = {"transfuser": transfuser}


def build_graph(config: RunConfig) -> Graph:
    return _RECIPES[config.recipe](config)
