"""Two backbones, one on the image and one on a constant bird's-eye grid, that exchange features.

After Chitta et al., "TransFuser" (2022), in its latent, camera-only form.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.errors import UsageError
from roadworks.policies.backbones import ImageNetScale, create_backbone, feature_maps, stages_of
from roadworks.policies.layers import merge_heads, split_heads
from roadworks.policies.transfuser.config import EncoderConfig
from roadworks.scene.config import ObservationConfig

Size = tuple[int, int]


def image_backbone(config: EncoderConfig, seen: ObservationConfig, pretrained: bool) -> Any:
    shape = 3, seen.views * seen.height_px, seen.width_px
    backbone, stages = config.backbone, len(config.fusion_blocks)
    return create_backbone(backbone.name, backbone.options, shape, stages, pretrained)


class Encoder(nn.Module):
    """A backbone that timm cannot run stage by stage runs first, and fusion only reads it."""

    grid: Tensor

    def __init__(self, config: EncoderConfig, observation: ObservationConfig) -> None:
        super().__init__()
        self.scale = ImageNetScale(observation.width_px, blind=not config.camera)
        self.image = image_backbone(config, observation, pretrained=False)
        self._image_stages = stages_of(self.image)
        widths = self.image.feature_info.channels()
        self._bev_stages, bev_widths = self._build_bev_branch(config, widths[-1])
        self.width, self._bev_tokens = bev_widths[-1], config.bev_tokens

        rows, columns = config.frame_tokens
        image_tokens = observation.views * rows, columns
        registers = [0] * (len(widths) - 1) + [config.registers]
        self.fusions = nn.ModuleDict(
            {
                str(at): Fusion(
                    widths[at], bev_widths[at], blocks, image_tokens, registers[at], config
                )
                for at, blocks in enumerate(config.fusion_blocks)
                if blocks
            }
        )
        self.registers_out = (
            nn.Identity() if widths[-1] == self.width else nn.Linear(widths[-1], self.width)
        )

    def forward(self, image: Tensor) -> Tensor:
        """Tokens (B, N, C): the bird's-eye features row by row, then the registers."""
        image = self.scale(image)
        maps = [] if self._image_stages else feature_maps(self.image, image)
        bev = self.constant_input(len(image))
        for at, bev_stage in enumerate(self._bev_stages):
            image, bev = maps[at] if maps else self._image_stages[at](image), bev_stage(bev)
            if str(at) in self.fusions:
                image, bev, registers = self.fusions[str(at)](image, bev)
        return torch.cat([bev.flatten(2).mT, self.registers_out(registers)], dim=1)

    def lift(self, width: int) -> nn.Module:
        return nn.Sequential(_BirdsEyeMap(self._bev_tokens), nn.Conv2d(self.width, width, 1))

    def constant_input(self, samples: int) -> Tensor:
        """One grid serves all samples until the first fusion."""
        return self.grid

    def _build_bev_branch(
        self, config: EncoderConfig, width: int
    ) -> tuple[Sequence[nn.Module], list[int]]:
        """Its stages and their widths."""
        backbone, count = config.bev_backbone, len(config.fusion_blocks)
        if backbone is None:
            self.grid = nn.Parameter(0.02 * torch.randn(1, width, *config.bev_tokens))
            return [nn.Identity()] * count, [width] * count
        self.bev = create_backbone(backbone.name, backbone.options, (2, 0, 0), count, False)
        if not (stages := stages_of(self.bev)):
            raise UsageError(f"model.encoder.bev_backbone: {backbone.name} has no stages to fuse.")
        stride = self.bev.feature_info.reduction()[-1]
        axes = [torch.linspace(0, 1, tokens * stride) for tokens in config.bev_tokens]
        grid = torch.stack(torch.meshgrid(*axes, indexing="ij"))[None]
        self.register_buffer("grid", grid, persistent=False)
        return stages, self.bev.feature_info.channels()


class _BirdsEyeMap(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, C, rows, columns), without the registers."""
        bev = torch.unflatten(tokens[:, : self.size[0] * self.size[1]], 1, self.size).contiguous()
        return bev.permute(0, 3, 1, 2)


class Fusion(nn.Module):
    """Self-attention over both branches, pooled to a few tokens each."""

    def __init__(
        self,
        width: int,
        bev_width: int,
        blocks: int,
        image_tokens: Size,
        registers: int,
        config: EncoderConfig,
    ) -> None:
        super().__init__()
        self.sizes = image_tokens, config.bev_tokens
        self.counts = [rows * columns for rows, columns in self.sizes] + [registers]
        self.bev_in, self.bev_out = nn.Conv2d(bev_width, width, 1), nn.Conv2d(width, bev_width, 1)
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
            nn.ReLU(),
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
