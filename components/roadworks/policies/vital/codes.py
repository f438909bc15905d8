"""The way from a recorded future to codes (B, S, C), and from codes to poses.

A second's code is its token and then its residual, standardised. Each control lacks one of them.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from roadworks.errors import UsageError
from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import Network
from roadworks.policies.sharing import masked_mean
from roadworks.policies.vital.basis import Basis, by_second
from roadworks.policies.vital.config import VitalCodesConfig, VitalConfig
from roadworks.policies.vital.tokenizer import Tokenizer, seconds_of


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
