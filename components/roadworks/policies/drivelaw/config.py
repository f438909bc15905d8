from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from roadworks.policies.dit_config import DitConfig
from roadworks.settings import Settings, Share


class CodecConfig(Settings):
    """Diffusers' `AutoencoderKLLTXVideo`."""

    channels: PositiveInt
    stride_px: PositiveInt
    stride_frames: PositiveInt
    """A latent token stands for this many frames, and `stride_px` pixels each way."""
    options: dict[str, Any]
    """Its other arguments, which must bring those strides about."""


class VideoConfig(Settings):
    """Diffusers' `LTXVideoTransformer3DModel`, and how it denoises."""

    blocks: PositiveInt
    heads: PositiveInt
    head_width: PositiveInt
    prompt_width: PositiveInt
    denoising_steps: PositiveInt
    time_shift: PositiveFloat
    """Above 1, training and sampling both spend more on the noisy end."""
    share_without_motion: Share
    """Of training clips, the share whose prompt hides how the ego will move, as in planning."""
    recompute: bool
    """Saves memory: the backward pass runs each block again."""

    @property
    def width(self) -> int:
        return self.heads * self.head_width

    @model_validator(mode="after")
    def _can_rotate(self) -> Self:
        if self.width % 2 or self.width < 6:
            raise ValueError("heads times head_width must be even, and 6 or more")
        return self


class ActionConfig(DitConfig):
    """The action transformer, which has a layer for each block of the video transformer."""

    denoising_step: PositiveInt
    """Of the video, counted from 1: the step whose features it reads."""
    future_latents: PositiveInt
    euler_steps: PositiveInt
    time_shift: PositiveFloat
    temperature: NonNegativeFloat
    """Scales the noise from which the waypoints start."""
    flow_loss: Literal["clean_l1", "velocity_mse"]
    noise_draws: PositiveInt
    near_emphasis: NonNegativeFloat
    """In `clean_l1`, the n-th waypoint counts as n to minus this power."""


class FrameSize(Settings):
    width_px: PositiveInt
    height_px: PositiveInt


class ReinjectionConfig(Settings):
    """Fresh noise in the first denoising steps, so that fine detail is drawn anew."""

    where: Literal["none", "global", "masked"]
    steps: PositiveInt
    sigma: PositiveFloat
    threshold: PositiveFloat
    """The mask holds pixels whose Laplacian passes this many of its standard deviations."""


class AutoencoderConfig(Settings):
    target: ClassVar[str] = "roadworks.policies.drivelaw.autoencoder:Autoencoder"
    modules: ClassVar[tuple[str, ...]] = ("codec",)
    losses: ClassVar[tuple[str, ...]] = ("pixels", "divergence")
    kind: Literal["drivelaw-autoencoder"] = "drivelaw-autoencoder"
    codec: CodecConfig


class _Imagines(Settings):
    pretrained: str | None
    """LTX-Video in diffusers' layout: a name on the Hugging Face Hub, or a folder."""
    codec: CodecConfig
    video: VideoConfig


class GeneratorConfig(_Imagines):
    target: ClassVar[str] = "roadworks.policies.drivelaw.generator:Generator"
    modules: ClassVar[tuple[str, ...]] = ("codec", "video")
    losses: ClassVar[tuple[str, ...]] = ("video",)
    kind: Literal["drivelaw-video"] = "drivelaw-video"
    size: FrameSize


class DriveLawConfig(_Imagines):
    target: ClassVar[str] = "roadworks.policies.drivelaw.policy:DriveLaw"
    modules: ClassVar[tuple[str, ...]] = ("codec", "video", "planner")
    losses: ClassVar[tuple[str, ...]] = ("waypoints",)
    kind: Literal["drivelaw"] = "drivelaw"
    planner: ActionConfig

    def autoencoder(self) -> AutoencoderConfig:
        return AutoencoderConfig(codec=self.codec)

    def generator(self, size: FrameSize) -> GeneratorConfig:
        return GeneratorConfig(
            pretrained=self.pretrained, codec=self.codec, video=self.video, size=size
        )

    @model_validator(mode="after")
    def _step_exists(self) -> Self:
        if self.planner.denoising_step > self.video.denoising_steps:
            raise ValueError("planner.denoising_step comes after the last of video.denoising_steps")
        return self
