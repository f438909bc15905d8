"""LTX-Video as the planner's encoder. It runs once, on the observed frames and on no future."""

from pathlib import Path

import torch
from torch import Tensor, nn

from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.backbone import VideoBackbone
from roadworks.policies.drivelaw.codec import as_clip
from roadworks.policies.drivelaw.config import FrameSize, GeneratorConfig
from roadworks.policies.drivelaw.transformer import Given
from roadworks.policies.vital.config import VideoEncoderConfig
from roadworks.policies.vital.frames import Encoder


class VideoEncoder(Encoder):
    def __init__(self, config: VideoEncoderConfig, spec: NetworkSpec) -> None:
        super().__init__()
        seen, stride_px = spec.observation, config.codec.stride_px
        size = FrameSize(width_px=seen.width_px, height_px=seen.height_px)
        model = GeneratorConfig(**config.model_dump(exclude={"kind"}), size=size)
        self.backbone = VideoBackbone(spec.model_copy(update={"model": model}))
        # The prompt is constant, so that the tokens depend on the image alone.
        self.prompt_embedding = nn.Parameter(torch.zeros(1, 1, config.video.prompt_width))
        video = self.backbone.video
        for unused in (video.prompt, video.ltx.proj_out, video.ltx.scale_shift_table):
            unused.requires_grad_(False)
        tokens = (seen.height_px // stride_px) * (seen.width_px // stride_px)
        self.shape = seen.views * tokens, config.video.width

    def forward(self, image: Tensor) -> Tensor:
        backbone = self.backbone
        seen = backbone.codec.encode_singly(as_clip(backbone.frames_of(image)))
        given = Given(seen, self.prompt_embedding.expand(len(seen), -1, -1))
        features: list[Tensor] = backbone.video(given, seen[:, :0], seen.new_ones((1,) * 5))[0]
        return features[-1]

    def download_weights(self, folder: Path) -> None:
        self.backbone.download_weights(folder)

    def load_downloaded(self, folder: Path) -> None:
        self.backbone.load_downloaded(folder)
