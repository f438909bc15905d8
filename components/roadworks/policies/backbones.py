"""Image backbones from timm."""

from collections.abc import Mapping
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import FeatureListNet
from torch import Tensor, nn

from roadworks.errors import UsageError


class ImageNetScale(nn.Module):
    """From uint8 RGB (B, 3, H, W) to what pretrained backbones expect, channels last in memory."""

    scale: Tensor
    offset: Tensor

    def __init__(self, width_px: int, blind: bool = False) -> None:
        super().__init__()
        mean, std = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
        # For a whole row of pixels: three numbers at a time would not vectorise on a CPU.
        for name, per_colour in {"scale": (not blind) / (255 * std), "offset": -mean / std}.items():
            self.register_buffer(name, per_colour.repeat(width_px), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        rows = image.permute(0, 2, 3, 1).flatten(2).to(self.scale.dtype)
        rows = rows.mul_(self.scale).add_(self.offset)
        return torch.unflatten(rows, 2, (-1, 3)).permute(0, 3, 1, 2)


def create_backbone(
    name: str, options: Mapping[str, Any], shape: tuple[int, int, int], maps: int, pretrained: bool
) -> Any:
    """Gives its last `maps` feature maps of an image of `shape` (channels, H, W)."""
    settings: dict[str, Any] = {"in_chans": shape[0], "out_indices": tuple(range(-maps, 0))}
    try:
        if (known := timm.get_pretrained_cfg(name)) and known.fixed_input_size:
            settings["img_size"] = shape[1:]
        network: Any = timm.create_model(
            name, pretrained=pretrained, features_only=True, **settings | dict(options)
        )
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
        raise UsageError(f"timm cannot build the backbone {name}: {error}") from error
    if len(network.feature_info.channels()) != maps:
        raise UsageError(f"The backbone {name} does not give {maps} feature maps.")
    return network


def stages_of(backbone: nn.Module) -> list[nn.Sequential]:
    """The layers up to each feature map. Empty if the backbone only runs as a whole."""
    if not isinstance(backbone, FeatureListNet) or _is_channels_last(backbone):
        return []
    stages, layers = [], []
    for name, layer in backbone.named_children():
        layers.append(layer)
        if name in backbone.return_layers:
            stages.append(nn.Sequential(*layers))
            layers = []
    return stages


def feature_maps(backbone: nn.Module, image: Tensor) -> list[Tensor]:
    """Each (B, C, rows, columns)."""
    maps: list[Tensor] = backbone(image)
    return [one.permute(0, 3, 1, 2) for one in maps] if _is_channels_last(backbone) else maps


def _is_channels_last(backbone: nn.Module) -> bool:
    return getattr(backbone, "output_fmt", None) == "NHWC"
