"""LTX-Video's transformer, with a prompt of ego motion, and each block's features in reach."""

from typing import NamedTuple

import torch
from diffusers.models.transformers.transformer_ltx import LTXVideoTransformer3DModel
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from roadworks.policies.batch import Inputs
from roadworks.policies.config import NetworkSpec
from roadworks.policies.dit import zero_linear
from roadworks.policies.drivelaw.config import CodecConfig, VideoConfig
from roadworks.policies.drivelaw.prompt import Prompt

_TIMESTEPS = 1000  # LTX-Video's for pure noise. Its 0 is clean
_WAVES = 8


class Given(NamedTuple):
    """What stays the same from one denoising step to the next."""

    seen: Tensor  # (B, P, rows, columns, C) a latent for each observed frame, the last being now
    prompt: Tensor  # (B, 2, prompt width)


class VideoTransformer(nn.Module):
    """`future` is (B, T, rows, columns, C). Its flow `time` broadcasts to (B, T, 1, 1, 1)."""

    seen_s: Tensor

    def __init__(self, config: VideoConfig, codec: CodecConfig, spec: NetworkSpec) -> None:
        super().__init__()
        self.config, self._codec, self._frame_s = config, codec, spec.labels.future_s[0]
        self.ltx = LTXVideoTransformer3DModel(
            in_channels=codec.channels,
            out_channels=codec.channels,
            num_attention_heads=config.heads,
            attention_head_dim=config.head_width,
            cross_attention_dim=config.width,
            num_layers=config.blocks,
            caption_channels=config.prompt_width,
        )
        self.prompt = Prompt(config.prompt_width, spec.labels)
        # Rotary positions are only relative, and a planner must know where in the frame a car is.
        self.places = zero_linear(6 * _WAVES, config.width)
        seen_s = -torch.tensor([*spec.observation.past_s, 0.0])
        self.register_buffer("seen_s", seen_s, persistent=False)

    def given(self, seen: Tensor, inputs: Inputs, waypoints: Tensor | None = None) -> Given:
        return Given(seen, self.prompt(inputs, waypoints))

    def forward(self, given: Given, future: Tensor, time: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each block's output (B, N, width), and the embedded time of each frame.

        Diffusers' own `forward` keeps the blocks to itself, and embeds a time for each token.
        """
        ltx, latents = self.ltx, torch.cat([given.seen, future], dim=1)
        samples, frames, rows, columns, _ = latents.shape
        coordinates = self.coordinates(future)
        tokens = ltx.proj_in(latents.flatten(1, 3)) + self.places(self._waves(coordinates, future))
        rotation = ltx.rope(tokens, video_coords=coordinates.T[None])
        noise_levels = (1 - time).flatten(1).expand(future.shape[:2])
        levels = torch.cat([noise_levels.new_zeros(given.seen.shape[:2]), noise_levels], dim=1)
        embedded = ltx.time_embed(_TIMESTEPS * levels.flatten(), hidden_dtype=tokens.dtype)
        modulation, frame_times = (one.view(samples, frames, -1) for one in embedded)
        modulation = modulation.repeat_interleave(rows * columns, dim=1)
        shared = ltx.caption_projection(given.prompt), modulation, rotation

        features = []
        for block in ltx.transformer_blocks:
            if self.config.recompute and self.training:
                tokens = checkpoint(
                    block, tokens, *shared, use_reentrant=False, preserve_rng_state=False
                )
            else:
                tokens = block(tokens, *shared)
            features.append(tokens)
        return features, frame_times

    def velocity(self, given: Given, future: Tensor, time: Tensor) -> Tensor:
        features, frame_times = self(given, future, time)
        ltx, first = self.ltx, given.seen.shape[1]
        tokens = features[-1].unflatten(1, (-1, *future.shape[2:4]))[:, first:]
        shift, scale = (frame_times[:, first:, None, None] + row for row in ltx.scale_shift_table)
        towards_noise: Tensor = ltx.proj_out(ltx.norm_out(tokens) * (1 + scale) + shift)
        return -towards_noise.float()

    def coordinates(self, future: Tensor) -> Tensor:
        """(N, 3): each token's time (s), and its row and column (px), as LTX-Video counts them."""
        latents, rows, columns = (
            torch.arange(float(count), device=future.device) for count in future.shape[1:4]
        )
        future_s = (1 + latents * self._codec.stride_frames) * self._frame_s
        times_s, stride_px = torch.cat([self.seen_s, future_s]), self._codec.stride_px
        axes = torch.meshgrid(times_s, rows * stride_px, columns * stride_px, indexing="ij")
        return torch.stack(axes, dim=-1).flatten(0, 2)

    def _waves(self, coordinates: Tensor, future: Tensor) -> Tensor:
        """Of a token's time, and of its centre as a share of the frame, whatever its size."""
        times_s, *sides_px = coordinates.unbind(dim=1)
        shares = [
            (place_px / self._codec.stride_px + 0.5) / count
            for place_px, count in zip(sides_px, future.shape[2:4], strict=True)
        ]
        halves = torch.arange(1, _WAVES + 1, device=future.device) * torch.pi / 2
        angles = torch.stack([times_s / _WAVES, *shares], dim=1)[..., None] * halves
        return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(1)
