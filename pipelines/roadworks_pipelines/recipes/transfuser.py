"""Perception first, then planning without navigation, then navigation on a frozen encoder."""

from typing import Self

from pydantic import model_validator

from roadworks.policies.transfuser.config import TransFuserConfig
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.common import add_scores, add_stage, add_start, add_weights
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_cache


class TransFuserRun(RunConfig):
    model: TransFuserConfig
    pretrain: StageConfig
    midtrain: StageConfig
    posttrain: StageConfig | None
    """Without it, the policy never learns to follow a route."""
    two_stages: bool
    """One stage, `planning`, takes the place of the last two: target points from the start."""

    def graph(self) -> Graph:
        graph, model = Graph(), self.model
        weights = add_weights(graph, self, model.perception())
        add_cache(graph, self)
        start = add_start(graph, self, weights)
        pretrain = add_stage(graph, self, "pretrain", self.pretrain, model.perception(), start)
        if self.two_stages and self.posttrain:
            stage = _as_long_as_both(self.midtrain, self.posttrain)
            scored = [add_stage(graph, self, "planning", stage, model, pretrain)]
        else:
            unguided = model.without_navigation()
            scored = [add_stage(graph, self, "midtrain", self.midtrain, unguided, pretrain)]
            if self.posttrain:
                scored.append(add_stage(graph, self, "posttrain", self.posttrain, model, *scored))
        add_scores(graph, self, [pretrain, *scored], scored)
        return graph

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        self.model.heads.require_to_divide(self.labels.birds_eye)
        if self.two_stages and not self.posttrain:
            raise ValueError("two_stages adds posttrain's length to midtrain's, so it needs both")
        if self.two_stages and self.posttrain:
            limits = self.midtrain.max_steps, self.posttrain.max_steps
            if limits.count(None) == 1:
                raise ValueError("two_stages needs max_steps in midtrain and posttrain, or neither")
        return self


def _as_long_as_both(first: StageConfig, second: StageConfig) -> StageConfig:
    """With the first's settings, and so nothing frozen that it trains."""
    both = {
        "passes": first.passes + second.passes,
        "max_steps": first.max_steps and first.max_steps + (second.max_steps or 0),
        "new_modules": first.new_modules + second.new_modules,
    }
    return first.model_copy(update=both)
