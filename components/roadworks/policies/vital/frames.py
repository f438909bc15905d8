"""Images as a grid of features, for the tokenizer and for the planner."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.backbones import ImageNetScale, create_backbone, feature_maps
from roadworks.policies.vital.config import CnnConfig
from roadworks.scene.config import ObservationConfig


class Cnn(nn.Module):
    def __init__(self, config: CnnConfig, shape: tuple[int, int, int], views: int = 1) -> None:
        super().__init__()
        self.backbone = create_backbone(config.name, config.options, shape, 1, pretrained=False)
        self._grid = views * config.grid[0], config.grid[1]
        self.shape = self._grid[0] * self._grid[1], self.backbone.feature_info.channels()[0]

    def forward(self, image: Tensor) -> Tensor:
        """Tokens (B, N, C), of a scaled image (B, channels, H, W)."""
        [features] = feature_maps(self.backbone, image)
        return functional.adaptive_avg_pool2d(features, self._grid).flatten(2).mT


class Encoder(nn.Module):
    """From an observation's image to tokens (B, N, C)."""

    shape: tuple[int, int]

    def download_weights(self, folder: Path) -> None:
        """As `Network`'s."""

    def load_downloaded(self, folder: Path) -> None:
        """As `Network`'s."""


class CnnEncoder(Encoder):
    def __init__(self, config: CnnConfig, seen: ObservationConfig) -> None:
        super().__init__()
        self.scale = ImageNetScale(seen.width_px)
        self.cnn = Cnn(config, (3, seen.views * seen.height_px, seen.width_px), seen.views)
        self.shape = self.cnn.shape

    def forward(self, image: Tensor) -> Tensor:
        tokens: Tensor = self.cnn(self.scale(image))
        return tokens
