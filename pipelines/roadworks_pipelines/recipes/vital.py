"""A tokenizer, a residual basis, a planner of both codes, and an actor that raises its score."""

from math import isclose
from typing import Self

from pydantic import model_validator

from roadworks.policies.vital.config import HardScenesConfig, VideoEncoderConfig, VitalConfig
from roadworks.settings import module_of
from roadworks.steps.config import HardScenesStep
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.common import add_scores, add_stage, add_start, add_weights
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_cache, generated, readers

_SECONDS, _SCORED_EVERY_S = 4, 0.5
_REWARD = "sim-pdms"


class VitalRun(RunConfig):
    model: VitalConfig
    tokenizer: StageConfig
    planner: StageConfig
    hard_scenes: HardScenesConfig
    actor: StageConfig | None
    """The controls have none, since it moves the residual."""

    def graph(self) -> Graph:
        graph, model, base = Graph(), self.model, self.model.without_actor()
        weights = add_weights(graph, self, base)
        add_cache(graph, self)
        start, stages = add_start(graph, self, weights), []
        frames = len(self.labels.future_s) if model.action_target == "vital" else 0
        planner = self.planner.model_copy(update={"future_frames": frames})
        if model.action_target != "raw":
            stage = self.tokenizer.model_copy(update={"future_frames": frames})
            start = add_stage(graph, self, "tokenizer", stage, model.tokenizer_alone(), start)
            stage = stage.model_copy(update={"max_steps": 0, "loss_weights": {}})
            stage = _with_names(stage, new_modules=("basis",))
            start = add_stage(graph, self, "basis", stage, model.codes_alone(), start)
            stages = ["tokenizer", "basis"]
            new = ("encoder", "planner")
            planner = _with_names(planner, new_modules=new, frozen_modules=("tokenizer",))
        scored = [add_stage(graph, self, "planner", planner, base, start, weights_from=weights)]
        if self.actor and model.action_target == "vital":
            scored.append(self._add_actor(graph, self.actor, *scored))
        add_scores(graph, self, [*stages, *scored], scored)
        return graph

    def _add_actor(self, graph: Graph, stage: StageConfig, start: str) -> str:
        config = HardScenesStep(
            observation=self.observation,
            labels=self.labels,
            model=self.model,
            search=self.hard_scenes,
            data=self.data,
            seeds=tuple(sorted(self.seeds)),
            start_from=start,
            device=self.device,
        )
        search = Step(
            "hard-scenes",
            "hard_scenes",
            config,
            self.resources.evaluate,
            inputs=["snapshot", *generated(graph), "index-cache", start],
            modules=[module_of(self.model.target), *readers(self)],
            aliases={"search": "hard_scenes"},
        )
        stage = _with_names(
            stage,
            new_modules=("actor",),
            frozen_modules=self.model.without_actor().modules,
            trained_on_metric_of=(_REWARD,),
        )
        tries = graph.add(search)
        return add_stage(graph, self, "actor", stage, self.model, start, samples_from=tries)

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        labels, model = self.labels, self.model
        if not isclose(labels.waypoints * labels.waypoint_step_s, _SECONDS):
            raise ValueError(f"labels.waypoints must span {_SECONDS} s, a second for each token")
        if labels.waypoints % round(_SECONDS / _SCORED_EVERY_S):
            raise ValueError(f"labels.waypoint_step_s must divide {_SCORED_EVERY_S} s")
        frames = len(labels.future_s)
        even = (isclose(s, (n + 1) * _SECONDS / frames) for n, s in enumerate(labels.future_s))
        if not frames or frames % _SECONDS or not all(even):
            raise ValueError("labels.future_s must be [1, 2, 3, 4], or divide each second evenly")
        if model.residual_size > (errors := 3 * labels.waypoints // _SECONDS):
            raise ValueError(f"model.residual_size is more than a second's {errors} values")
        if isinstance(model.encoder, VideoEncoderConfig):
            seen, stride_px = self.observation, model.encoder.codec.stride_px
            if seen.width_px % stride_px or seen.height_px % stride_px or len(seen.cameras) > 1:
                raise ValueError(
                    f"a video encoder takes one camera, with sides that divide by {stride_px} px"
                )
        if self.actor and not model.actor:
            raise ValueError("the stage actor needs model.actor. actor=null leaves it out")
        return self


def _with_names(stage: StageConfig, **lists: tuple[str, ...]) -> StageConfig:
    """What the method demands of a stage, beside what the config lists."""
    joined = {key: tuple(sorted({*getattr(stage, key), *names})) for key, names in lists.items()}
    return stage.model_copy(update=joined)
