"""The encoder with its perception heads: what pretraining trains."""

from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from roadworks.errors import RoadworksError
from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import Network
from roadworks.policies.transfuser.centernet import BoxHead
from roadworks.policies.transfuser.config import PerceptionConfig, TransFuserConfig
from roadworks.policies.transfuser.encoder import Encoder, image_backbone
from roadworks.policies.transfuser.semantics import SemanticHead

_BACKBONE_FILE = "backbone.safetensors"


class Perception(Network):
    encoder_modules = ("encoder",)

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, PerceptionConfig | TransFuserConfig)
        self.encoder_config, heads, grid = (
            spec.model.encoder,
            spec.model.heads,
            spec.labels.birds_eye,
        )
        self.encoder = Encoder(self.encoder_config, spec.observation)
        cells = 2 * grid.side_m // heads.cell_m, grid.ahead_m // heads.cell_m
        self.neck = nn.Sequential(
            nn.Conv2d(self.encoder.width, heads.width, 1),
            nn.ReLU(inplace=True),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(heads.width, heads.width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Upsample(cells, mode="bilinear"),
            nn.Conv2d(heads.width, heads.width, 3, padding=1),
            nn.ReLU(inplace=True),
        )
        self.semantics = SemanticHead(heads.width, grid.shape_px)
        self.boxes = BoxHead(heads.width, heads.cell_m, grid.side_m)

    def encode(self, image: Tensor) -> Tensor:
        tokens: Tensor = self.encoder(image)
        return tokens

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.perception_losses(self.encoded(batch.inputs), batch)

    def predict(self, inputs: Inputs) -> Prediction:
        return self.perceive(self.encoded(inputs))

    def perception_losses(self, encoded: Tensor, batch: Batch) -> dict[str, Tensor]:
        features = self._ground_features(encoded)
        semantics = self.semantics.loss(features, batch)
        return {"semantics": semantics, **self.boxes.losses(features, batch)}

    def perceive(self, encoded: Tensor) -> Prediction:
        features = self._ground_features(encoded)
        semantics = self.semantics(features).argmax(dim=1)
        return Prediction(semantics=semantics, boxes=self.boxes.decode(features))

    def _ground_features(self, encoded: Tensor) -> Tensor:
        """(B, C, rows, columns), in cells of the box head."""
        rows, columns = self.encoder_config.bev_tokens
        bev = encoded[:, : rows * columns].unflatten(1, (rows, columns)).contiguous()
        features: Tensor = self.neck(bev.permute(0, 3, 1, 2))
        return features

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
