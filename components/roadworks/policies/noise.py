"""Noise for planning, which depends on an observation and on nothing else."""

import zlib
from collections.abc import Mapping

import torch
from torch import Tensor

from roadworks.policies.batch import Inputs


def own_noise(inputs: Inputs, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Tensor]:
    """Normal draws (B, *shape). One fixed draw for every plan would bias them all alike."""
    motions = torch.cat([inputs.speed[:, None], inputs.history.flatten(1)], dim=1).cpu().numpy()
    generators = [torch.Generator().manual_seed(zlib.crc32(row.tobytes())) for row in motions]
    return {
        name: torch.stack([torch.randn(shape, generator=one) for one in generators]).to(
            inputs.speed
        )
        for name, shape in shapes.items()
    }
