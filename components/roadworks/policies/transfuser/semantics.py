"""A class for each bird's-eye pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Batch
from roadworks.policies.layers import masked_mean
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
        """Where a log has no map or no boxes, background may be anything that those would paint."""
        log_chances, labels = self(features).log_softmax(dim=1), batch.semantics.long()
        exact = log_chances.gather(1, labels[:, None])[:, 0]
        allowed = (self.from_map & ~batch.has_map[:, None]) | (
            self.from_boxes & ~batch.has_boxes[:, None]
        )
        allowed[:, PixelClass.BACKGROUND] = True
        chance_of_any = (log_chances.exp() * allowed[:, :, None, None]).sum(dim=1)
        lenient = chance_of_any.clamp(min=1e-30).log()
        per_sample = -torch.where(labels == PixelClass.BACKGROUND, lenient, exact).mean(dim=(1, 2))
        return masked_mean(per_sample, batch.has_map | batch.has_boxes)
