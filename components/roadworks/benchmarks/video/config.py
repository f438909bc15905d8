from typing import ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from roadworks.policies.drivelaw.config import FrameSize
from roadworks.settings import Settings


class VideoBenchmarkConfig(Settings):
    target: ClassVar[str] = "roadworks.benchmarks.video.benchmark:VideoBenchmark"
    rate_hz: PositiveFloat
    """How often a clip starts."""
    past_s: NonNegativeFloat
    frames: PositiveInt
    frame_s: PositiveFloat
    size: FrameSize
    features: str | None
    """A pretrained timm network, for the Fréchet distances. Without one they use thumbnails."""
    videos: NonNegativeInt
