"""From a second's token and pose errors to its standardised code, and back."""

import torch
from torch import Tensor, nn

from roadworks.policies.device import full_precision

_SMALLEST_STD = 1e-3


class Basis(nn.Module):
    """The principal components of a second's pose errors, and the statistics of the codes."""

    components: Tensor  # (3 P, R), for the P poses of a second
    centre: Tensor  # (3 P,)
    mean: Tensor  # (S, C)
    std: Tensor

    def __init__(self, seconds: int, errors: int, token_size: int, size: int) -> None:
        super().__init__()
        self.token_size = token_size
        self.register_buffer("components", torch.eye(errors, size))
        self.register_buffer("centre", torch.zeros(errors))
        self.register_buffer("mean", torch.zeros(seconds, token_size + size))
        self.register_buffer("std", torch.ones(seconds, token_size + size))

    def fit_components(self, errors: Tensor) -> None:
        """`errors` (N, 3 P) are those of all seconds alike."""
        self.centre.copy_(errors.mean(dim=0))
        vectors = torch.linalg.eigh(errors.double().T.cov(correction=0)).eigenvectors
        self.components.copy_(vectors.flip(1)[:, : self.components.shape[1]])

    def fit_statistics(self, tokens: Tensor, errors: Tensor, known: Tensor) -> None:
        values = self._values(tokens, errors).masked_fill(~known[..., None], torch.nan)
        self.mean.copy_(values.nanmean(dim=0))
        self.std.copy_((values - self.mean).square().nanmean(dim=0).sqrt().clamp(min=_SMALLEST_STD))

    def codes(self, tokens: Tensor, errors: Tensor) -> Tensor:
        return (self._values(tokens, errors) - self.mean) / self.std

    def tokens(self, codes: Tensor) -> Tensor:
        return (codes * self.std + self.mean)[..., : self.token_size]

    def residual(self, codes: Tensor) -> Tensor:
        """Poses (..., K, 3) to add to the scaffold."""
        return self._poses((codes * self.std + self.mean)[..., self.token_size :], self.centre)

    def change_of_codes(self, change_of_poses: Tensor) -> Tensor:
        """The residual values (..., S, R) that come closest to a change (..., K, 3) of a plan."""
        errors = by_second(change_of_poses, len(self.std))
        with full_precision():
            return errors @ self.components / self.std[:, self.token_size :]

    def change_of_poses(self, change_of_codes: Tensor) -> Tensor:
        """No mean is added, so no change gives exactly none."""
        return self._poses(change_of_codes * self.std[:, self.token_size :], 0.0)

    def _values(self, tokens: Tensor, errors: Tensor) -> Tensor:
        with full_precision():
            return torch.cat([tokens, (errors - self.centre) @ self.components], dim=-1)

    def _poses(self, values: Tensor, centre: Tensor | float) -> Tensor:
        with full_precision():
            return torch.unflatten((values @ self.components.T + centre).flatten(-2), -1, (-1, 3))


def by_second(poses: Tensor, seconds: int) -> Tensor:
    """(..., K, 3) to (..., S, 3 P)."""
    return torch.unflatten(poses.flatten(-2), -1, (seconds, -1))
