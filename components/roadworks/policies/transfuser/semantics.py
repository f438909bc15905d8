"""A class for each bird's-eye pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Batch
from roadworks.policies.sharing import masked_mean
from roadworks.scene.classes import BOX_PIXELS, MAP_PIXELS, PixelClass


class SemanticHead(nn.Module):
    from_map: Tensor
    from_boxes: Tensor

    def __init__(self, width: int, shape: tuple[int, int]) -> None:
        super().__init__()
        self.shape = shape
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, len(PixelClass), 1),
        )
        for name, members in {"from_map": MAP_PIXELS, "from_boxes": BOX_PIXELS.values()}.items():
            mask = torch.tensor([label in members for label in PixelClass])
            self.register_buffer(name, mask, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """Logits (B, classes, rows, columns)."""
        logits = self.layers(features).float().contiguous()
        return functional.interpolate(logits, self.shape, mode="bilinear")

    def loss(self, features: Tensor, batch: Batch) -> Tensor:
        """Without a map, background may be road. Without boxes, one may stand on any pixel."""
        log_chances, labels = self(features).log_softmax(dim=1), batch.semantics[:, None]
        unmapped = (self.from_map & ~batch.has_map[:, None])[..., None, None]
        unboxed = (self.from_boxes & ~batch.has_boxes[:, None])[..., None, None]
        exact = labels == torch.arange(len(PixelClass), device=labels.device)[:, None, None]
        allowed = exact | unboxed | (unmapped & (labels == PixelClass.BACKGROUND))
        chances = (log_chances.exp() * allowed).sum(dim=1).clamp(min=1e-30)
        return masked_mean(-chances.log().mean(dim=(1, 2)), batch.has_map | batch.has_boxes)
