"""Direct preference optimisation for flow matching, after Diffusion-DPO (Wallace et al., 2023)."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Batch, Inputs
from roadworks.policies.network import Network
from roadworks.policies.sharing import masked_mean
from roadworks.training.config import PreferenceConfig


class Preference:
    """The reference is `network` as it is now. It shares the `frozen` modules, and is not saved."""

    def __init__(
        self, network: Network, frozen: Sequence[nn.Module], config: PreferenceConfig
    ) -> None:
        self._network, self._config = network, config
        shared = {id(module): module for module in frozen}
        self._reference = deepcopy(network, shared).requires_grad_(False).eval()
        encoders = map(network.get_submodule, network.encoder_modules)
        self._same_tokens = bool(network.encoder_modules) and set(encoders) <= set(frozen)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The network's own, and `preference` if the stage has mined samples."""
        if self._same_tokens:
            encoded = self._network.encoded(batch.inputs)
            batch = batch._replace(inputs=batch.inputs._replace(encoded=encoded))
        losses = self._network.losses(batch)
        if batch.rejected is None:
            return losses
        plans = torch.stack([batch.waypoints, batch.rejected], dim=1)
        draws = self._network.flow_draws(batch)
        with torch.no_grad():
            before = _margin(self._reference, batch.inputs, plans, *draws)
        gained = _margin(self._network, batch.inputs, plans, *draws) - before
        loss = -functional.logsigmoid(self._config.beta * gained)
        paired = batch.rejected[:, :1, 0].isfinite()
        return losses | {"preference": self._config.weight * masked_mean(loss, paired)}


def _margin(network: Network, inputs: Inputs, plans: Tensor, noise: Tensor, time: Tensor) -> Tensor:
    """(B, D): by how much it fits the first of `plans` (B, 2, K, 3) better, under each draw."""
    each = plans.repeat_interleave(time.shape[1], dim=1)
    errors = network.flow_error(inputs, each, torch.cat([noise, noise], dim=1), time.repeat(1, 2))
    chosen, rejected = errors.chunk(2, dim=1)
    return rejected - chosen
