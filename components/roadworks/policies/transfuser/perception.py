"""The encoder with its perception heads: what pretraining trains."""

from pathlib import Path

import safetensors.torch

from roadworks.errors import RoadworksError
from roadworks.policies.config import NetworkSpec
from roadworks.policies.transfuser.config import PerceptionConfig, TransFuserConfig
from roadworks.policies.transfuser.encoder import Encoder, image_backbone
from roadworks.policies.transfuser.heads import Perceiver

_BACKBONE_FILE = "backbone.safetensors"


class Perception(Perceiver):
    encoder: Encoder

    def __init__(self, spec: NetworkSpec) -> None:
        assert isinstance(spec.model, PerceptionConfig | TransFuserConfig)
        super().__init__(spec, Encoder(spec.model.encoder, spec.observation), spec.model.heads)
        self.encoder_config = spec.model.encoder

    def download_weights(self, folder: Path) -> None:
        if self.encoder_config.backbone.pretrained:
            try:
                backbone = image_backbone(self.encoder_config, self.spec.observation, True)
            except OSError as error:
                name = self.encoder_config.backbone.name
                raise RoadworksError(f"Cannot download the weights of {name}: {error}") from error
            safetensors.torch.save_file(backbone.state_dict(), folder / _BACKBONE_FILE)

    def load_downloaded(self, folder: Path) -> None:
        if self.encoder_config.backbone.pretrained:
            self.encoder.image.load_state_dict(safetensors.torch.load_file(folder / _BACKBONE_FILE))
