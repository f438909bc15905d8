"""A recipe is a config class with one short method: settings in, graph of steps out."""

from roadworks.errors import UsageError
from roadworks.settings import imported
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.checks import check_names
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.evaluation import evaluation

_RECIPES = {
    "transfuser": "roadworks_pipelines.recipes.transfuser:TransFuserRun",
}


def recipe_class(recipe: str) -> type[RunConfig]:
    """`recipe` is the name of one of ours, or the import path of a user's class."""
    if recipe not in _RECIPES and ":" not in recipe:
        raise UsageError(f"recipe is {recipe}. Write module:Class, or {' or '.join(_RECIPES)}.")
    kind = imported(_RECIPES.get(recipe, recipe))
    if not (isinstance(kind, type) and issubclass(kind, RunConfig)):
        raise UsageError(f"The recipe {recipe} is not a subclass of RunConfig.")
    return kind


def build_graph(config: RunConfig) -> Graph:
    if config.evaluated is not None:
        return evaluation(config, config.evaluated)
    graph = config.graph()
    check_names(graph)
    return graph
