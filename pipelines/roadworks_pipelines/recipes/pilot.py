"""A backbone learns to perceive and is frozen. A planner then learns to drive on its tokens,
first from the logs and then from its own mistakes."""

from typing import Literal, Self

from pydantic import model_validator

from roadworks.mining.config import MiningConfig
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
from roadworks_pipelines.recipes.mining import add_mining, add_tuning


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
    midtrain: StageConfig | None
    """A TransFuser encoder learns from planning too, before it is frozen."""
    base: StageConfig
    preference: StageConfig | None
    recovery: StageConfig | None
    mining: MiningConfig

    def graph(self) -> Graph:
        graph, perception = Graph(), self.model.perception()
        weights = add_weights(graph, self, perception)
        add_cache(graph, self)
        start = add_start(graph, self, weights)
        backbones = [
            add_stage(graph, self, "pretrain", self.fitted(self.pretrain), perception, start)
        ]
        policy = self.model.policy()
        if self.midtrain and self.model.backbone == "transfuser":
            backbones.append(add_stage(graph, self, "midtrain", self.midtrain, policy, *backbones))
        planners = [add_stage(graph, self, "base", self.fitted(self.base), policy, backbones[-1])]
        mining = self.mining
        for name, stage, search in (
            ("preference", self.preference, mining.pairs),
            ("recovery", self.recovery, mining.recoveries),
        ):
            if stage is None:
                continue
            # Both mine the base. `preference` may leave no failure, and imitation alone undoes it.
            simulator, last = mining.simulator, planners[-1]
            mined = add_mining(graph, self, "base", simulator, search) if stage.mined_share else []
            planners.append(
                add_stage(graph, self, name, self.fitted(stage), policy, last, mined_by=mined)
            )
        add_tuning(graph, self, planners[-1], mining.simulator)
        add_scores(graph, self, [*backbones, *planners], scored=planners)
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
