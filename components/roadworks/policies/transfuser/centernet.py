"""Boxes as peaks of a heat map (Zhou et al., "Objects as Points", 2019)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Batch
from roadworks.policies.sharing import masked_mean
from roadworks.scene.classes import BoxClass

_YAW_BINS = 12
_BIN_RAD = 2 * math.pi / _YAW_BINS
_CHANNELS = {"size": 2, "offset": 2, "yaw_bin": _YAW_BINS, "yaw_residual": 1, "speed": 1}
_MIN_OVERLAP = 0.3
_MOST_BOXES, _LOWEST_SCORE = 100, 0.3


class BoxHead(nn.Module):
    def __init__(self, width: int, cell_m: float, side_m: float) -> None:
        super().__init__()
        self.cell_m, self.side_m = cell_m, side_m
        self.heat = _branch(width, len(BoxClass), padding=1)
        # A chance of 0.1, as in focal loss's paper.
        nn.init.constant_(self.heat[-1].get_parameter("bias"), -2.19)
        self.branches = nn.ModuleDict(
            {name: _branch(width, channels, padding=0) for name, channels in _CHANNELS.items()}
        )

    def regress(self, features: Tensor, cells: Tensor) -> dict[str, Tensor]:
        """Each branch's output (B, N, channels) at `cells` (B, N, 2), given as column and row.

        Only centres count, so the branches see their 3x3 surroundings and not the whole map.
        """
        padded = functional.pad(features, (1, 1, 1, 1)).permute(0, 2, 3, 1)
        reach = torch.arange(3, device=cells.device)
        columns, rows = cells.flatten(0, 1)[:, :, None, None].unbind(1)
        samples = torch.arange(len(cells), device=cells.device).repeat_interleave(cells.shape[1])
        stacked_rows = samples[:, None, None] * padded.shape[1] + rows + reach[:, None]
        places = stacked_rows * padded.shape[2] + columns + reach
        patches = padded.flatten(0, 2).index_select(0, places.flatten())
        patches = patches.unflatten(0, places.shape).permute(0, 3, 1, 2)
        return {
            name: branch(patches).float().reshape(*cells.shape[:2], -1)
            for name, branch in self.branches.items()
        }

    def losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        present = batch.boxes[..., 0].isfinite()
        x, y, yaw, length, width, speed, label = batch.boxes.nan_to_num().unbind(-1)
        rows, columns = features.shape[2:]
        centres = torch.stack([x, y + self.side_m], dim=-1) / self.cell_m
        cells = torch.stack(
            [centres[..., 0].clamp(0, columns - 1), centres[..., 1].clamp(0, rows - 1)], dim=-1
        ).long()
        sizes = torch.stack([length, width], dim=-1) / self.cell_m
        bins = (yaw / _BIN_RAD).round()

        out = self.regress(features, cells)
        per_box = {
            "size": (out["size"] - sizes).abs().mean(dim=-1),
            "offset": (out["offset"] - (centres - cells)).abs().mean(dim=-1),
            "yaw_bin": functional.cross_entropy(
                out["yaw_bin"].mT, bins.long() % _YAW_BINS, reduction="none"
            ),
            "yaw_residual": functional.smooth_l1_loss(
                out["yaw_residual"][..., 0], yaw - bins * _BIN_RAD, reduction="none"
            ),
            "speed": (out["speed"][..., 0] - speed).abs() * batch.boxes[..., 5].isfinite(),
        }
        heat = heat_targets(cells, sizes, label.long(), present, (rows, columns))
        sums = {name: (loss * present).sum(dim=1) for name, loss in per_box.items()}
        sums["heat"] = _focal_loss(self.heat(features).float(), heat).sum(dim=(1, 2, 3))
        count = present.sum(dim=1).clamp(min=1)
        return {
            f"box_{name}": masked_mean(total / count, batch.has_boxes)
            for name, total in sums.items()
        }

    def decode(self, features: Tensor) -> Tensor:
        """Boxes (B, N, 7) as in `Batch`."""
        heat = self.heat(features).float().sigmoid()
        peaks = (heat * (functional.max_pool2d(heat, 3, 1, 1) == heat)).flatten(1)
        scores, places = peaks.topk(min(_MOST_BOXES, peaks.shape[1]))
        labels, rows, columns = torch.unravel_index(places, heat.shape[1:])
        cells = torch.stack([columns, rows], dim=-1)
        out = self.regress(features, cells)
        x, y = ((cells + out["offset"]) * self.cell_m).unbind(-1)
        yaw = out["yaw_bin"].argmax(dim=-1) * _BIN_RAD + out["yaw_residual"][..., 0]
        sizes, speed = (out["size"] * self.cell_m).unbind(-1), out["speed"][..., 0]
        boxes = torch.stack([x, y - self.side_m, yaw, *sizes, speed, labels], dim=-1)
        return boxes.masked_fill(scores[..., None] <= _LOWEST_SCORE, math.nan)


def _branch(width: int, channels: int, padding: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(width, width, 3, padding=padding),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, channels, 1),
    )


def heat_targets(
    cells: Tensor, sizes: Tensor, labels: Tensor, present: Tensor, shape: tuple[int, int]
) -> Tensor:
    """(B, classes, rows, columns): a Gaussian of height 1 around each box, sized in cells."""
    radii = _corner_radius(*sizes.unbind(-1)).floor().clamp(min=1)[..., None]

    def bell(centres: Tensor, length: int) -> Tensor:
        away = torch.arange(length, device=cells.device) - centres[..., None]
        return torch.exp(-0.5 * (6 * away / (2 * radii + 1)) ** 2) * (away.abs() <= radii)

    down = bell(cells[..., 1], shape[0]) * present[..., None]
    bumps = down[..., None] * bell(cells[..., 0], shape[1])[..., None, :]
    heat = bumps.new_zeros(len(cells), len(BoxClass), *shape)
    return heat.scatter_reduce(1, labels[..., None, None].expand_as(bumps), bumps, "amax")


def _corner_radius(length: Tensor, width: Tensor) -> Tensor:
    """How far CornerNet lets corners move. Of its three cases, a box that shrinks is the least."""
    half_sum, lost_area = (length + width) / 2, (1 - _MIN_OVERLAP) * length * width
    return (half_sum - (half_sum**2 - lost_area).clamp(min=0).sqrt()) / 2


def _focal_loss(logits: Tensor, heat: Tensor) -> Tensor:
    chance = logits.sigmoid()
    at_centre = (1 - chance) ** 2 * functional.logsigmoid(logits)
    elsewhere = ((1 - heat) ** 2 * chance) ** 2 * functional.logsigmoid(-logits)
    return -torch.where(heat == 1, at_centre, elsewhere)
