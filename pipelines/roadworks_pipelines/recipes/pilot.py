"""A backbone learns to perceive and is frozen. A planner then learns to drive on its tokens."""

from typing import Literal, Self

from pydantic import model_validator

from roadworks.policies.pilot.config import (
    Backbone,
    PilotConfig,
    PilotPlannerConfig,
    VlmConfig,
    VlmPerceptionConfig,
)
from roadworks.policies.transfuser.config import EncoderConfig, HeadsConfig, PerceptionConfig
from roadworks.settings import Settings
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.common import add_scores, add_stage, add_start, add_weights
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_cache


class PilotModel(Settings):
    """It has both backbones' settings, so that one override switches. Keys hold only one's."""

    backbone: Literal["transfuser", "vlm"]
    transfuser: EncoderConfig
    vlm: VlmConfig
    heads: HeadsConfig
    planner: PilotPlannerConfig

    def perception(self) -> Backbone:
        if self.backbone == "vlm":
            return VlmPerceptionConfig(encoder=self.vlm, heads=self.heads)
        return PerceptionConfig(encoder=self.transfuser, heads=self.heads)

    def policy(self) -> PilotConfig:
        return PilotConfig(backbone=self.perception(), planner=self.planner)


class PilotRun(RunConfig):
    model: PilotModel
    pretrain: StageConfig
    base: StageConfig

    def graph(self) -> Graph:
        graph, perception = Graph(), self.model.perception()
        weights = add_weights(graph, self, perception)
        add_cache(graph, self)
        start = add_start(graph, self, weights)
        pretrain = add_stage(graph, self, "pretrain", self.fitted(self.pretrain), perception, start)
        policy = self.model.policy()
        planners = [add_stage(graph, self, "base", self.fitted(self.base), policy, pretrain)]
        add_scores(graph, self, [pretrain, *planners], scored=planners)
        return graph

    def fitted(self, stage: StageConfig) -> StageConfig:
        """A vision-language model is frozen in every stage, and its processor fits no graph."""
        if self.model.backbone != "vlm":
            return stage
        frozen = tuple(dict.fromkeys(["encoder", *stage.frozen_modules]))
        changes = {"frozen_modules": frozen, "compile": False, "cuda_graph": False}
        return stage.model_copy(update=changes)

    @model_validator(mode="after")
    def _planner_fits(self) -> Self:
        self.model.heads.require_to_divide(self.labels.birds_eye)
        planner, points = self.model.planner, len(self.observation.target_distances_m)
        if self.labels.waypoints % planner.poses_per_token:
            raise ValueError("model.planner.poses_per_token must divide labels.waypoints")
        if planner.command_point > points:
            raise ValueError(f"model.planner.command_point is beyond the route's {points} points")
        return self
