"""Trains a small autoencoder, where no pretrained one is loaded."""

import torch
from torch import Tensor

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.codec import Codec, as_clip, recorded, unstacked
from roadworks.policies.drivelaw.config import AutoencoderConfig
from roadworks.policies.network import Network
from roadworks.policies.sharing import masked_mean, normal

_MOMENTUM = 0.05


class Autoencoder(Network):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, AutoencoderConfig)
        self.codec = Codec(spec.model.codec)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.future is not None
        assert batch.has_future is not None
        now = unstacked(batch.inputs.image, self.spec.observation.height_px)[:, -1:]
        clip = as_clip(torch.cat([now, batch.future], dim=1))
        posterior = self.codec.posterior(clip)
        mean, log_variance = posterior.mean.float(), posterior.logvar.float()
        if self.training:
            self._track(mean)
        latents = mean + (log_variance / 2).exp() * normal(mean.shape, mean.device)
        errors = (self.codec.pictures(latents) - clip).square().mean(dim=(2, 3, 4))
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean(dim=(1, 3, 4)) / 2

        stride = self.codec.config.stride_frames
        later = recorded(batch.has_future, stride)
        known = torch.cat([later.new_ones(len(later), 1), later], dim=1)
        shown = known.repeat_interleave(stride, dim=1)[:, stride - 1 :]
        return {"pixels": masked_mean(errors, shown), "divergence": masked_mean(divergence, known)}

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction()

    @torch.no_grad()
    def _track(self, latents: Tensor) -> None:
        """Running statistics, with which the later stages standardise each channel."""
        std, mean = torch.std_mean(latents, dim=(0, 2, 3, 4))
        self.codec.ltx.latents_mean.lerp_(mean, _MOMENTUM)
        self.codec.ltx.latents_std.lerp_(std, _MOMENTUM)
