from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from roadworks.policies.dit_config import DitConfig
from roadworks.policies.drivelaw.config import CodecConfig, VideoConfig
from roadworks.settings import Settings, Share

ActionTarget = Literal["vital", "autoencoder", "raw"]
"""What the planner predicts for each second: a visual token and a residual, or as controls a
token that was made from the poses alone, or the poses themselves."""


class CnnConfig(Settings):
    """A timm model that gives a feature map, trained from scratch."""

    kind: Literal["cnn"] = "cnn"
    name: str
    options: dict[str, Any]
    """For `timm.create_model`."""
    grid: tuple[PositiveInt, PositiveInt]
    """Rows and columns to which a frame's features are pooled."""


class VideoEncoderConfig(Settings):
    """LTX-Video's autoencoder and transformer, with the settings that DriveLaW has for them."""

    kind: Literal["video"] = "video"
    pretrained: str | None
    codec: CodecConfig
    video: VideoConfig


class TokenizerConfig(Settings):
    cnn: CnnConfig
    """Reads the frames of one second, as channels of one image."""
    token_size: PositiveInt
    width: PositiveInt


class PlannerConfig(DitConfig):
    layers: PositiveInt
    noise_draws: PositiveInt
    shift: PositiveFloat
    """Above 1, training and sampling spend more of their flow times near the noise."""
    euler_steps: PositiveInt
    near_emphasis: NonNegativeFloat
    """The n-th pose counts as n to minus this power in the loss `waypoints`."""
    command_side_m: PositiveFloat
    """The command is left or right if the first target point lies further than this aside."""
    share_without_command: Share


class ActorConfig(Settings):
    width: PositiveInt
    exploration_m: PositiveFloat
    """The standard deviation of its tries along each of its six curves."""
    max_shift_m: PositiveFloat
    max_turn_rad: PositiveFloat
    max_code_rms: PositiveFloat
    """Bounds on what it adds to a plan: to any pose, and to the standardised residual."""


class HardScenesConfig(Settings):
    """The search for training scenes in which the actor could raise the PDM score."""

    logs: PositiveInt
    """At most so many training logs are searched, and a tenth as many validation logs."""
    scenes_per_log: PositiveInt
    tries: PositiveInt
    """Actions that are scored in each scene."""
    min_gain: Share
    """A scene is hard if a try beats the planner's score, of 0 to 1, by more than this."""
    anchors_per_hard_scene: PositiveFloat
    """Anchors are the other scenes, in which the actor learns to change nothing."""


class _Tokenizes(Settings):
    action_target: ActionTarget
    tokenizer: TokenizerConfig


class VitalTokenizerConfig(_Tokenizes):
    target: ClassVar[str] = "roadworks.policies.vital.tokenizer:TokenizerNetwork"
    kind: Literal["vital-tokenizer"] = "vital-tokenizer"
    modules: ClassVar[tuple[str, ...]] = ("tokenizer",)
    losses: ClassVar[tuple[str, ...]] = ("trajectory", "motion")


class VitalCodesConfig(_Tokenizes):
    target: ClassVar[str] = "roadworks.policies.vital.codes:CodesNetwork"
    kind: Literal["vital-codes"] = "vital-codes"
    modules: ClassVar[tuple[str, ...]] = ("tokenizer",)
    losses: ClassVar[tuple[str, ...]] = ()
    residual_size: PositiveInt


class VitalConfig(_Tokenizes):
    target: ClassVar[str] = "roadworks.policies.vital.policy:Vital"
    kind: Literal["vital"] = "vital"
    residual_size: PositiveInt
    encoder: Annotated[CnnConfig | VideoEncoderConfig, Field(discriminator="kind")]
    planner: PlannerConfig
    actor: ActorConfig | None

    @property
    def modules(self) -> tuple[str, ...]:
        tokenizer = [] if self.action_target == "raw" else ["tokenizer"]
        return *tokenizer, "encoder", "planner", *(["actor"] if self.actor else [])

    @property
    def losses(self) -> tuple[str, ...]:
        return ("reward", "anchor", "prior") if self.actor else ("flow", "waypoints")

    def tokenizer_alone(self) -> VitalTokenizerConfig:
        return VitalTokenizerConfig(action_target=self.action_target, tokenizer=self.tokenizer)

    def codes_alone(self) -> VitalCodesConfig:
        shared = self.model_dump(include={"action_target", "tokenizer", "residual_size"})
        return VitalCodesConfig(**shared)

    def without_actor(self) -> "VitalConfig":
        return self.model_copy(update={"actor": None})
