"""Between pictures and LTX-Video's latents.

A clip is (B, F, 3, H, W) from -1 to 1. Latents are (B, T, rows, columns, C), standardised. The
first latent frame holds one picture, and each later one `stride_frames`.
"""

import torch
from diffusers.models.autoencoders.autoencoder_kl_ltx import AutoencoderKLLTXVideo
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
from torch import Tensor, nn
from torch.nn import functional

from roadworks.errors import UsageError
from roadworks.policies.drivelaw.config import CodecConfig, FrameSize


def as_clip(frames: Tensor, size: FrameSize | None = None) -> Tensor:
    """From uint8 RGB (B, F, 3, H, W)."""
    pictures = frames.flatten(0, 1) / 127.5 - 1
    if size is not None and pictures.shape[2:] != (shape := (size.height_px, size.width_px)):
        pictures = functional.interpolate(pictures, shape, mode="bilinear", antialias=True)
    return torch.unflatten(pictures, 0, frames.shape[:2])


def as_frames(clip: Tensor) -> Tensor:
    return ((clip.float() + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)


def unstacked(image: Tensor, height_px: int) -> Tensor:
    """An observation's frames, (B, F, 3, H, W), of which the last is now."""
    return torch.unflatten(image, 2, (-1, height_px)).transpose(1, 2)


def recorded(has_future: Tensor, stride_frames: int) -> Tensor:
    """(B, T): the future latents that no missing frame (B, F) has reached."""
    return (~has_future).cumsum(dim=1)[:, stride_frames - 1 :: stride_frames] == 0


class Codec(nn.Module):
    def __init__(self, config: CodecConfig) -> None:
        super().__init__()
        self.config = config
        try:
            self.ltx = AutoencoderKLLTXVideo(
                latent_channels=config.channels,
                spatial_compression_ratio=config.stride_px,
                temporal_compression_ratio=config.stride_frames,
                **config.options,
            )
        except (TypeError, ValueError, IndexError, ZeroDivisionError) as error:
            raise UsageError(f"diffusers cannot build model.codec.options: {error}") from error

    def encode(self, clip: Tensor) -> Tensor:
        latents: Tensor = self.posterior(clip).mean.float().movedim(1, -1)
        standardised: Tensor = (latents - self.ltx.latents_mean) / self.ltx.latents_std
        return standardised

    def encode_singly(self, clip: Tensor) -> Tensor:
        """A latent frame for each picture."""
        return torch.unflatten(self.encode(clip.flatten(0, 1)[:, None])[:, 0], 0, clip.shape[:2])

    def decode(self, latents: Tensor) -> Tensor:
        return self.pictures(
            (latents * self.ltx.latents_std + self.ltx.latents_mean).movedim(-1, 1)
        )

    def posterior(self, clip: Tensor) -> DiagonalGaussianDistribution:
        """Over diffusers' own latents, (B, C, T, rows, columns)."""
        moments, config = self.ltx.encoder(clip.transpose(1, 2)), self.config
        frames, height_px, width_px = clip.shape[1], *clip.shape[3:]
        sides = height_px // config.stride_px, width_px // config.stride_px
        if moments.shape[2:] != (1 + (frames - 1) // config.stride_frames, *sides):
            raise UsageError("model.codec.options do not give its stride_px and stride_frames.")
        return DiagonalGaussianDistribution(moments)

    def pictures(self, latents: Tensor) -> Tensor:
        """From diffusers' own latents. A decoder that asks is told that they hold no noise."""
        clip: Tensor = self.ltx.decoder(latents, latents.new_zeros(len(latents)))
        return clip.transpose(1, 2)
