from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from roadworks.policies.dit_config import DitConfig
from roadworks.policies.transfuser.config import Perceives, PerceptionConfig
from roadworks.settings import NonEmpty, Settings, Share


class VlmConfig(Settings):
    """A vision-language model that transformers can load without remote code."""

    name: NonEmpty[str]
    """On the Hugging Face hub, or a folder."""
    revision: str
    dtype: Literal["bfloat16", "float32"]
    processor: dict[str, Any]
    """For `AutoProcessor.from_pretrained`."""
    prompt: str
    """It comes before the images, so that their tokens can read it."""
    layer: PositiveInt
    """The language model's layer whose output is kept, counted from 1."""
    bev_tokens: tuple[PositiveInt, PositiveInt]
    """Rows and columns of the queries with which perception reads that output."""


class VlmPerceptionConfig(Perceives):
    target: ClassVar[str] = "roadworks.policies.pilot.vlm:VlmPerception"
    kind: Literal["vlm-perception"] = "vlm-perception"
    encoder: VlmConfig


Backbone = Annotated[PerceptionConfig | VlmPerceptionConfig, Field(discriminator="kind")]


class PilotPlannerConfig(DitConfig):
    layers: PositiveInt
    poses_per_token: PositiveInt

    command_point: PositiveInt
    """The route's point, counted from 1, that sets the command."""
    route_dropout: Share
    """Of training samples, the share that has the command alone. Without any, it is ignored."""
    history_dropout: Share
    """Of training samples, the share without earlier poses. At 1 they are never shown."""

    noise_draws: PositiveInt
    flow_time_power: PositiveFloat
    """Training draws flow times as uniform numbers to this power. Above 1, more are noisy."""
    flow_loss: Literal["l1", "mse"]
    """On the estimate of the clean plan, in flow space."""
    near_emphasis: NonNegativeFloat
    """The n-th waypoint counts as n to minus this power in the loss."""

    euler_steps: PositiveInt
    temperature: NonNegativeFloat
    """Scales the noise from which the plan starts. Alternatives start from all of theirs."""


class PilotConfig(Settings):
    target: ClassVar[str] = "roadworks.policies.pilot.policy:Pilot"
    abilities: ClassVar[tuple[str, ...]] = ("detect", "alternatives")
    kind: Literal["pilot"] = "pilot"
    backbone: Backbone
    planner: PilotPlannerConfig

    @property
    def modules(self) -> tuple[str, ...]:
        return *self.backbone.modules, "planner"

    @property
    def losses(self) -> tuple[str, ...]:
        return *self.backbone.losses, "waypoints"
