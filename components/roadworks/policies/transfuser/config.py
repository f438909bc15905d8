from typing import Any, ClassVar, Literal, Self

from pydantic import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from roadworks.scene.config import HISTORY_AGES_S, BirdsEyeConfig
from roadworks.settings import NonEmpty, Settings, Share

Output = Literal["waypoints", "actions", "path"]


class BackboneConfig(Settings):
    """A timm model that gives feature maps."""

    name: str
    pretrained: bool
    options: dict[str, Any]
    """For `timm.create_model`."""


class EncoderConfig(Settings):
    backbone: BackboneConfig
    bev_backbone: BackboneConfig | None
    """Runs on a constant grid. Without one, learned tokens take the place of its features."""
    camera: bool
    """Off, the network is shown a blank image: a control for whether it looks."""
    frame_tokens: tuple[PositiveInt, PositiveInt]
    """Rows and columns to which fusion pools each frame's features."""
    bev_tokens: tuple[PositiveInt, PositiveInt]
    """Rows and columns of the last bird's-eye feature map."""
    fusion_blocks: NonEmpty[tuple[NonNegativeInt, ...]]
    """After each of the backbone's last stages."""
    fusion_heads: PositiveInt
    registers: NonNegativeInt
    dropout: Share

    @model_validator(mode="after")
    def _last_stage_fuses(self) -> Self:
        if self.fusion_blocks[-1] == 0:
            raise ValueError("fusion_blocks must end with 1 or more, or the image is never seen")
        return self


class HeadsConfig(Settings):
    width: PositiveInt
    cell_m: PositiveInt

    def require_to_divide(self, grid: BirdsEyeConfig) -> None:
        if grid.ahead_m % self.cell_m or 2 * grid.side_m % self.cell_m:
            raise ValueError("model.heads.cell_m must divide the sides of labels.birds_eye")


class NavigationConfig(Settings):
    scale_m: PositiveFloat
    centred: bool
    """Whether a target point is given relative to where a straight road would put it."""
    share_without: Share
    """Of training samples, the share in which every target point is dropped."""


class EgoConfig(Settings):
    speed_dropout: Share
    """Of training samples, the share in which the speed is hidden. At 1 it is never shown."""
    history_s: tuple[float, ...]
    """How old the ego's earlier poses are that the planner reads."""

    @field_validator("history_s")
    @classmethod
    def _observed(cls, ages_s: tuple[float, ...]) -> tuple[float, ...]:
        if not set(ages_s) <= set(HISTORY_AGES_S):
            raise ValueError(f"each must be whole tenths of a second, up to {HISTORY_AGES_S[0]}")
        return ages_s


class PlannerConfig(Settings):
    method: Literal["flow", "regression"]
    flow_loss: Literal["clean_l1", "velocity_mse"]
    """On the estimate of the clean plan, in metres, or on the flow field."""
    width: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    dropout: Share
    outputs: tuple[Output, ...]
    noise_draws: PositiveInt
    euler_steps: PositiveInt
    temperature: NonNegativeFloat
    """Scales the noise from which a plan starts."""
    samples: PositiveInt
    """A plan is the mean of this many."""
    flow_time_power: PositiveFloat
    """Training draws flow times as uniform numbers to this power. Above 1, more are noisy."""
    near_emphasis: NonNegativeFloat
    """The n-th waypoint or path point counts as n to minus this power in the loss."""

    @model_validator(mode="after")
    def _can_plan(self) -> Self:
        if "waypoints" not in self.outputs:
            raise ValueError("outputs must include waypoints, since those are driven")
        if self.samples > 1 and self.temperature == 0:
            raise ValueError("samples above 1 need a temperature above 0, or all are the same")
        if self.method == "regression" and (self.temperature or self.flow_loss != "clean_l1"):
            raise ValueError("regression has no temperature and no flow_loss to choose")
        if self.width % self.heads or self.width % 4:
            raise ValueError("width must be a multiple of heads, and of 4")
        return self


class Perceives(Settings):
    heads: HeadsConfig

    @property
    def modules(self) -> tuple[str, ...]:
        """The network's, so that a mistyped name is found without building it."""
        return "encoder", "neck", "semantics", "boxes"

    @property
    def losses(self) -> tuple[str, ...]:
        boxes = "heat", "size", "offset", "yaw_bin", "yaw_residual", "speed"
        return "semantics", *(f"box_{name}" for name in boxes)


class _Encodes(Perceives):
    encoder: EncoderConfig


class PerceptionConfig(_Encodes):
    target: ClassVar[str] = "roadworks.policies.transfuser.perception:Perception"
    kind: Literal["transfuser-perception"] = "transfuser-perception"


class TransFuserConfig(_Encodes):
    target: ClassVar[str] = "roadworks.policies.transfuser.policy:TransFuser"
    kind: Literal["transfuser"] = "transfuser"
    ego: EgoConfig
    planner: PlannerConfig
    navigation: NavigationConfig | None

    @property
    def modules(self) -> tuple[str, ...]:
        return *super().modules, "scene", "planner", *(["navigation"] if self.navigation else [])

    @property
    def losses(self) -> tuple[str, ...]:
        return *super().losses, *self.planner.outputs

    @property
    def abilities(self) -> tuple[str, ...]:
        return ("detect", "alternatives") if self.planner.method == "flow" else ("detect",)

    def without_navigation(self) -> "TransFuserConfig":
        return self.model_copy(update={"navigation": None})

    def perception(self) -> PerceptionConfig:
        return PerceptionConfig(encoder=self.encoder, heads=self.heads)
