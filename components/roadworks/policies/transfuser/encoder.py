"""Two backbones, one on the image and one on a constant bird's-eye grid, that exchange features.

After Chitta et al., "TransFuser" (2022), in its latent, camera-only form.
"""

from collections.abc import Iterator

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import FeatureListNet
from torch import Tensor, nn
from torch.nn import functional

from roadworks.errors import UsageError
from roadworks.policies.layers import merge_heads, split_heads
from roadworks.policies.transfuser.config import EncoderConfig
from roadworks.scene.config import ObservationConfig

Size = tuple[int, int]


def create_backbone(
    config: EncoderConfig, channels: int, pretrained: bool = False
) -> FeatureListNet:
    backbone, stages = config.backbone, len(config.fusion_blocks)
    try:
        network: nn.Module = timm.create_model(
            backbone.name,
            pretrained=pretrained,
            features_only=True,
            in_chans=channels,
            **{"out_indices": tuple(range(-stages, 0)), **backbone.options},
        )
    except (RuntimeError, TypeError, IndexError, AssertionError) as error:
        raise UsageError(f"model.encoder.backbone: timm cannot build it: {error}") from error
    if not isinstance(network, FeatureListNet) or len(network.feature_info.channels()) != stages:
        raise UsageError(
            f"model.encoder.backbone: {backbone.name} does not give {stages} feature maps "
            "stage by stage, one for each of model.encoder.fusion_blocks."
        )
    return network


def _stages(backbone: FeatureListNet) -> Iterator[nn.Sequential]:
    layers = []
    for name, layer in backbone.named_children():
        layers.append(layer)
        if name in backbone.return_layers:
            yield nn.Sequential(*layers)
            layers = []


class Encoder(nn.Module):
    scale: Tensor
    offset: Tensor
    grid: Tensor

    def __init__(self, config: EncoderConfig, observation: ObservationConfig) -> None:
        super().__init__()
        self.image, self.bev = create_backbone(config, 3), create_backbone(config, 2)
        self._stages = list(zip(_stages(self.image), _stages(self.bev), strict=True))
        widths, stride = self.image.feature_info.channels(), self.image.feature_info.reduction()[-1]
        self.width: int = widths[-1]

        stacked_px = (len(observation.past_s) + 1) * observation.height_px
        image_tokens = max(stacked_px // stride, 1), max(observation.width_px // stride, 1)
        registers = [0] * (len(widths) - 1) + [config.registers]
        self.fusions = nn.ModuleDict(
            {
                str(stage): Fusion(widths[stage], blocks, image_tokens, registers[stage], config)
                for stage, blocks in enumerate(config.fusion_blocks)
                if blocks
            }
        )
        axes = [torch.linspace(0, 1, tokens * stride) for tokens in config.bev_tokens]
        mean, std = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
        constants = {
            "grid": torch.stack(torch.meshgrid(*axes, indexing="ij"))[None],
            # For a whole row of pixels: three numbers at a time would not vectorise on a CPU.
            "scale": (config.camera / (255 * std)).repeat(observation.width_px),
            "offset": (-mean / std).repeat(observation.width_px),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The bird's-eye features (B, C, rows, columns) and the registers (B, R, C)."""
        rows = image.permute(0, 2, 3, 1).flatten(2).float()
        image = (
            torch.addcmul(self.offset, rows, self.scale).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)
        )
        # The grid is the same for every sample until the first fusion, so it runs once.
        bev = self.grid
        for stage, (image_stage, bev_stage) in enumerate(self._stages):
            image, bev = image_stage(image), bev_stage(bev)
            if str(stage) in self.fusions:
                image, bev, registers = self.fusions[str(stage)](image, bev)
        return bev, registers


class Fusion(nn.Module):
    """Self-attention over both branches, pooled to the size of their last feature maps."""

    def __init__(
        self, width: int, blocks: int, image_tokens: Size, registers: int, config: EncoderConfig
    ) -> None:
        super().__init__()
        self.sizes = image_tokens, config.bev_tokens
        self.counts = [rows * columns for rows, columns in self.sizes] + [registers]
        self.bev_in, self.bev_out = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.registers = nn.Parameter(0.02 * torch.randn(1, registers, width))
        self.position_embedding = nn.Parameter(torch.zeros(1, sum(self.counts), width))
        self.blocks = nn.Sequential(
            nn.Dropout(config.dropout),
            *(_Block(width, config.fusion_heads, config.dropout) for _ in range(blocks)),
            nn.LayerNorm(width),
        )
        for linear in self.blocks.modules():
            if isinstance(linear, nn.Linear):
                nn.init.normal_(linear.weight, std=0.02)
                nn.init.zeros_(linear.bias)

    def forward(self, image: Tensor, bev: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pooled_image = _pooled(image, self.sizes[0])
        pooled_bev = self.bev_in(_pooled(bev, self.sizes[1]))
        groups = [pooled.flatten(2).mT for pooled in (pooled_image, pooled_bev)] + [self.registers]
        tokens = torch.cat([group.expand(len(image), -1, -1) for group in groups], dim=1)
        *fused, registers = self.blocks(tokens + self.position_embedding).split(self.counts, dim=1)
        to_image, to_bev = (
            group.unflatten(1, size).permute(0, 3, 1, 2)
            for group, size in zip(fused, self.sizes, strict=True)
        )
        return _added(image, to_image), _added(bev, self.bev_out(to_bev)), registers


def _pooled(features: Tensor, size: Size) -> Tensor:
    return (
        features if features.shape[2:] == size else functional.adaptive_avg_pool2d(features, size)
    )


def _added(features: Tensor, coarse: Tensor) -> Tensor:
    if coarse.shape[2:] != features.shape[2:]:
        coarse = functional.interpolate(coarse, features.shape[2:], mode="bilinear")
    return features + coarse


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise UsageError(f"model.encoder.fusion_heads must divide the stage width {width}.")
        self.heads, self.dropout = heads, dropout
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.projection = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.ReLU(inplace=True),
            nn.Linear(4 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = split_heads(self.qkv(tokens), 3 * self.heads).chunk(3, dim=1)
        dropout = self.dropout if self.training else 0.0
        attended = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        tokens = tokens + self.projection(merge_heads(attended))
        mixed: Tensor = tokens + self.mlp(tokens)
        return mixed
