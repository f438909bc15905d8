"""The recipes that Roadworks ships."""

from typing import Any

from roadworks.errors import UsageError
from roadworks.settings import imported, validated
from roadworks_pipelines.recipes.config import RunConfig

_RECIPES = {
    "transfuser": "roadworks_pipelines.recipes.transfuser:TransFuserRun",
    "transfuser_fast": "roadworks_pipelines.recipes.transfuser:TransFuserRun",
    "pilot": "roadworks_pipelines.recipes.pilot:PilotRun",
    "vital": "roadworks_pipelines.recipes.vital:VitalRun",
    "drivelaw": "roadworks_pipelines.recipes.drivelaw:DriveLawRun",
    "plugin": "roadworks_pipelines.recipes.plugin:PluginRun",
}


def run_config(values: dict[str, Any]) -> RunConfig:
    """Its `recipe` is the name of one of ours, or the import path of a user's class."""
    recipe = str(values["recipe"])
    if recipe not in _RECIPES and ":" not in recipe:
        raise UsageError(f"recipe is {recipe}. Write module:Class, or {' or '.join(_RECIPES)}.")
    kind = imported(_RECIPES.get(recipe, recipe))
    if not (isinstance(kind, type) and issubclass(kind, RunConfig)):
        raise UsageError(f"The recipe {recipe} is not a subclass of RunConfig.")
    return validated(kind, values)
