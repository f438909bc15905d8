"""The interface of everything that a stage can train."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from torch import Tensor, nn

from roadworks.errors import UsageError
from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.settings import imported


class Network(nn.Module):
    encoder_modules: ClassVar[tuple[str, ...]] = ()
    """Those that `encode` runs. A stage that freezes them all encodes each sample only once."""
    plans_on_device = False
    """Whether `plan` reads nothing back from a GPU, which lets a CUDA graph replay it."""
    built_from_weights: ClassVar[bool] = False
    """Whether `__init__` also takes the folder of the weights to come, as a second argument."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec

    def encode(self, image: Tensor) -> Tensor:
        """Tokens (B, N, C) that hold all that the rest of the network takes from the image."""
        raise NotImplementedError

    def encoded(self, inputs: Inputs) -> Tensor:
        return self.encode(inputs.image) if inputs.encoded is None else inputs.encoded

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named scalars, each a mean over the batch. Training lowers their weighted mean."""
        raise NotImplementedError

    def predict(self, inputs: Inputs) -> Prediction:
        raise NotImplementedError

    def plan(self, inputs: Inputs) -> Tensor:
        """Waypoints (B, K, 3). Override it if they take less work than a whole prediction."""
        waypoints = self.predict(inputs).waypoints
        if waypoints is None:
            raise UsageError(f"A {self.spec.model.kind} network does not plan.")
        return waypoints

    def alternatives(self, inputs: Inputs, count: int) -> Tensor:
        """Other plans (B, count, K, 3), from other noise or commands. The selector needs them."""
        raise NotImplementedError

    def detect(self, inputs: Inputs) -> Tensor:
        """Boxes (B, N, 7) as in `Batch`. The selector and the veto need them."""
        raise NotImplementedError

    def flow_draws(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Noise (B, D, ...) and flow times (B, D), as training draws them."""
        raise NotImplementedError

    def flow_error(self, inputs: Inputs, waypoints: Tensor, noise: Tensor, time: Tensor) -> Tensor:
        """(B, D), on `waypoints` (B, D, K, 3) under those draws. Preferring a plan needs both."""
        raise NotImplementedError

    def calibrate(self, batches: Iterable[Batch]) -> None:
        """Takes what statistics it needs from training data, before the first step."""

    def fit(self, batches: Iterable[Batch]) -> None:
        """As `calibrate`, but once the weights that it starts from are loaded and on the device."""

    def download_weights(self, folder: Path) -> None:
        """Saves the published weights that it starts from, as training may have no internet."""

    def load_downloaded(self, folder: Path) -> None:
        """Starts from what `download_weights` saved."""


def build_network(spec: NetworkSpec, weights: Path | None = None) -> Network:
    """`weights` is a checkpoint or a download that the caller is about to load."""
    kind = imported(spec.model.target)
    network: Network = kind(spec, weights) if kind.built_from_weights else kind(spec)
    return network
