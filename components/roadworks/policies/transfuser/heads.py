"""What an encoder's tokens say of the ground ahead: a class for each pixel, and boxes."""

from typing import Protocol

from torch import Tensor, nn

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import Network
from roadworks.policies.transfuser.centernet import BoxHead
from roadworks.policies.transfuser.config import HeadsConfig
from roadworks.policies.transfuser.semantics import SemanticHead


class ImageEncoder(Protocol):
    width: int

    def __call__(self, image: Tensor) -> Tensor:
        """Tokens (B, N, width)."""

    def lift(self, width: int) -> nn.Module:
        """A new layer that turns those into a bird's-eye map (B, width, rows, columns)."""


class Perceiver(Network):
    encoder_modules = ("encoder",)

    def __init__(self, spec: NetworkSpec, encoder: ImageEncoder, heads: HeadsConfig) -> None:
        super().__init__(spec)
        self.encoder, grid = encoder, spec.labels.birds_eye
        cells = 2 * grid.side_m // heads.cell_m, grid.ahead_m // heads.cell_m
        self.neck = nn.Sequential(
            encoder.lift(heads.width),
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
        return self.encoder(image)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.perception_losses(self.encoded(batch.inputs), batch)

    def predict(self, inputs: Inputs) -> Prediction:
        return self.perceive(self.encoded(inputs))

    def detect(self, inputs: Inputs) -> Tensor:
        return self.boxes.decode(self.neck(self.encoded(inputs)))

    @property
    def trains_heads(self) -> bool:
        heads = self.semantics, self.boxes
        return any(weight.requires_grad for head in heads for weight in head.parameters())

    def perception_losses(self, encoded: Tensor, batch: Batch) -> dict[str, Tensor]:
        features = self.neck(encoded)
        semantics = self.semantics.loss(features, batch)
        return {"semantics": semantics, **self.boxes.losses(features, batch)}

    def perceive(self, encoded: Tensor) -> Prediction:
        features = self.neck(encoded)
        semantics = self.semantics(features).argmax(dim=1)
        return Prediction(semantics=semantics, boxes=self.boxes.decode(features))
