"""The way from a recorded future to codes (B, S, C), and from codes to poses.

A second's code is its token and then its residual, standardised. Each control lacks one of them.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from roadworks.errors import UsageError
from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.device import full_precision
from roadworks.policies.network import Network
from roadworks.policies.sharing import masked_mean
from roadworks.policies.vital.config import VitalCodesConfig, VitalConfig
from roadworks.policies.vital.tokenizer import Tokenizer, seconds_of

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


class CodesNetwork(Network):
    """What the stage `basis` fits. Its losses are the errors of a plan made from true codes."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, VitalCodesConfig | VitalConfig)
        model, self.seconds = spec.model, seconds_of(spec.labels)
        self.action_target, errors = model.action_target, 3 * spec.labels.waypoints // self.seconds
        self.tokenizer: Tokenizer | None = None
        if model.action_target != "raw":
            self.tokenizer = Tokenizer(model.tokenizer, spec, model.action_target == "vital")
        size = {"vital": model.residual_size, "autoencoder": 0, "raw": errors}[model.action_target]
        self.basis = Basis(self.seconds, errors, self.tokenizer.size if self.tokenizer else 0, size)

    def true_codes(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(B, S, C), and which seconds the log tells, (B, S). The others' codes are zero."""
        tokens, errors, known = self._tokens_and_errors(batch)
        return self.basis.codes(tokens, errors) * known[..., None], known

    def decoded(self, codes: Tensor) -> Tensor:
        """Poses (..., K, 3) from codes (..., S, C)."""
        return self._scaffold(self.basis.tokens(codes)) + self.basis.residual(codes)

    def fit(self, batches: Iterable[Batch]) -> None:
        pieces = zip(*map(self._tokens_and_errors, batches), strict=True)
        tokens, errors, known = map(torch.cat, pieces)
        if not known[:, -1].any():
            raise UsageError(f"No training sample has {self.seconds} s of future to learn from.")
        if self.action_target == "vital":
            self.basis.fit_components(errors[known])
        self.basis.fit_statistics(tokens, errors, known)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Mean and final distances, over the samples whose whole future is known."""
        codes, known = self.true_codes(batch)
        plans = {"tokens": self._scaffold(self.basis.tokens(codes))}
        if self.action_target == "vital":
            plans["with_residual"] = self.decoded(codes)
        losses = {}
        for name, poses in plans.items():
            off_mm = 1000 * (poses - batch.waypoints.nan_to_num())[..., :2].norm(dim=-1)
            losses[f"{name}_ade_mm"] = masked_mean(off_mm, known[:, -1:])
            losses[f"{name}_fde_mm"] = masked_mean(off_mm[:, -1:], known[:, -1:])
        return losses

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction()

    def _tokens_and_errors(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        if self.tokenizer is None:
            known = by_second(batch.waypoints, self.seconds).isfinite().all(dim=2)
            tokens = batch.waypoints.new_zeros(*known.shape, 0)
        else:
            tokens, known = self.tokenizer.tokens(batch)
        errors = batch.waypoints.nan_to_num() - self._scaffold(tokens)
        return tokens, by_second(errors, self.seconds), known

    def _scaffold(self, tokens: Tensor) -> Tensor:
        return tokens.new_zeros(()) if self.tokenizer is None else self.tokenizer.scaffold(tokens)
