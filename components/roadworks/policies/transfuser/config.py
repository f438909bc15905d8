from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from roadworks.settings import NonEmpty, Settings, Share

Output = Literal["waypoints", "actions", "path"]


class BackboneConfig(Settings):
    """A timm model that gives a feature map per stage."""

    name: str
    pretrained: bool
    options: dict[str, Any]
    """For `timm.create_model`."""


class EncoderConfig(Settings):
    backbone: BackboneConfig
    camera: bool
    """Off, the network is shown a blank image: a control for whether it looks."""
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


class NavigationConfig(Settings):
    scale_m: PositiveFloat
    centred: bool
    """Whether a target point is given relative to where a straight road would put it."""
    share_without: Share
    """Of training samples, the share in which every target point is dropped."""


class PlannerConfig(Settings):
    width: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    dropout: Share
    outputs: tuple[Output, ...]
    noise_draws: PositiveInt
    euler_steps: PositiveInt
    flow_time_power: PositiveFloat
    """Training draws flow times as uniform numbers to this power. Above 1, more are noisy."""
    near_emphasis: NonNegativeFloat
    """The n-th waypoint or path point counts as n to minus this power in the loss."""

    @model_validator(mode="after")
    def _can_plan(self) -> Self:
        if "waypoints" not in self.outputs:
            raise ValueError("outputs must include waypoints, since those are driven")
        if self.width % self.heads or self.width % 4:
            raise ValueError("width must be a multiple of heads, and of 4")
        return self


class _Perceives(Settings):
    encoder: EncoderConfig
    heads: HeadsConfig

    @property
    def modules(self) -> tuple[str, ...]:
        """The network's, so that a mistyped name is found without building it."""
        return "encoder", "neck", "semantics", "boxes"

    @property
    def losses(self) -> tuple[str, ...]:
        boxes = "heat", "size", "offset", "yaw_bin", "yaw_residual", "speed"
        return "semantics", *(f"box_{name}" for name in boxes)


class PerceptionConfig(_Perceives):
    target: ClassVar[str] = "roadworks.policies.transfuser.perception:Perception"
    kind: Literal["transfuser-perception"] = "transfuser-perception"


class TransFuserConfig(_Perceives):
    target: ClassVar[str] = "roadworks.policies.transfuser.policy:TransFuser"
    kind: Literal["transfuser"] = "transfuser"
    planner: PlannerConfig
    navigation: NavigationConfig | None

    @property
    def modules(self) -> tuple[str, ...]:
        return *super().modules, "scene", "planner", *(["navigation"] if self.navigation else [])

    @property
    def losses(self) -> tuple[str, ...]:
        return *super().losses, *self.planner.outputs

    def without_navigation(self) -> "TransFuserConfig":
        return self.model_copy(update={"navigation": None})

    def perception(self) -> PerceptionConfig:
        return PerceptionConfig(encoder=self.encoder, heads=self.heads)
