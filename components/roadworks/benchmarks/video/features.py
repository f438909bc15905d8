"""What the Fréchet distances see of a picture."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch.nn import functional

from roadworks.policies.backbones import ImageNetScale, create_backbone, feature_maps
from roadworks.policies.config import WEIGHTS_FILE
from roadworks.policies.drivelaw.config import FrameSize
from roadworks.scene.geometry import Array

_THUMBNAIL = 6, 12  # rows, columns


class Thumbnails:
    """Needs no download, and sees only the layout."""

    name = "thumbnails"

    def __call__(self, frames: Array) -> Array:
        """From (N, H, W, 3) uint8 RGB to (N, D)."""
        pictures = torch.from_numpy(frames).permute(0, 3, 1, 2) / 255
        return functional.adaptive_avg_pool2d(pictures, _THUMBNAIL).flatten(1).numpy()


class NetworkFeatures:
    """The mean of a timm network's last feature map, at the clip's own size."""

    def __init__(self, name: str, size: FrameSize, weights: Path, device: torch.device) -> None:
        self.name, self._device = name, device
        self._scale = ImageNetScale(size.width_px).to(device)
        self._network = _backbone(name, size, pretrained=False).to(device).eval()
        self._network.load_state_dict(safetensors.torch.load_file(weights / WEIGHTS_FILE))

    @staticmethod
    def download(name: str, size: FrameSize, folder: Path) -> None:
        weights = _backbone(name, size, pretrained=True).state_dict()
        safetensors.torch.save_file(weights, folder / WEIGHTS_FILE)

    @torch.no_grad()
    def __call__(self, frames: Array) -> Array:
        image = self._scale(torch.from_numpy(frames).to(self._device).permute(0, 3, 1, 2))
        return feature_maps(self._network, image)[-1].mean(dim=(2, 3)).cpu().numpy()


def _backbone(name: str, size: FrameSize, pretrained: bool) -> Any:
    return create_backbone(name, {}, (3, size.height_px, size.width_px), 1, pretrained)
