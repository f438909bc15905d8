"""Learns to continue a drive's video, given how the ego will move."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.backbone import VideoBackbone
from roadworks.policies.drivelaw.codec import as_clip, as_frames, recorded
from roadworks.policies.drivelaw.config import FrameSize, GeneratorConfig, ReinjectionConfig
from roadworks.policies.flow import euler, logit_normal_times, noised
from roadworks.policies.noise import own_noise
from roadworks.policies.sharing import masked_mean, uniform


class Generator(VideoBackbone):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, GeneratorConfig)
        self._size = spec.model.size

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.future is not None
        assert batch.has_future is not None
        config, one_each = self.video.config, (len(batch.future), 1, 1, 1, 1)
        past, now = self.frames_of(batch.inputs.image).tensor_split([-1], dim=1)
        # The encoder is causal, so the clip's first latent is that of the current frame alone.
        clip = as_clip(torch.cat([now, batch.future], dim=1), self._size)
        seen, future = self.codec.encode(clip).tensor_split([1], dim=1)
        if past.shape[1]:
            seen = torch.cat([self.codec.encode_singly(as_clip(past, self._size)), seen], dim=1)

        hidden = uniform(one_each[:3], clip.device) < config.share_without_motion
        given = self.video.given(seen, batch.inputs, batch.waypoints.masked_fill(hidden, torch.nan))
        known = recorded(batch.has_future, self.codec.config.stride_frames)[..., None, None, None]
        # What the log lacks stays pure noise.
        time = logit_normal_times(one_each, clip.device, config.time_shift) * known
        noisy, wanted = noised(future, time)
        errors = (self.video.velocity(given, noisy, time) - wanted).square()
        return {"video": masked_mean(errors, known)}

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction()

    @torch.no_grad()
    def generate(
        self,
        inputs: Inputs,
        waypoints: Tensor,
        frames: int,
        size: FrameSize,
        reinjection: ReinjectionConfig,
    ) -> Tensor:
        """The next `frames`, (B, F, 3, H, W) uint8 RGB, of an ego that follows `waypoints`."""
        seen = self.codec.encode_singly(as_clip(self.frames_of(inputs.image), size))
        velocity = partial(self.video.velocity, self.video.given(seen, inputs, waypoints))
        shape = frames // self.codec.config.stride_frames, *seen.shape[2:]
        noise = own_noise(inputs, {"start": shape, "again": (reinjection.steps, *shape)})

        def decoded(future: Tensor) -> Tensor:
            return self.codec.decode(torch.cat([seen[:, -1:], future], dim=1))[:, 1:]

        future = noise["start"]
        for step, times in enumerate(pairwise(self.denoising_times)):
            if reinjection.where != "none" and step < reinjection.steps:
                fresh = reinjection.sigma * noise["again"][:, step]
                if reinjection.where == "masked":
                    estimate = decoded(euler(velocity, future, [times[0], 1.0]))
                    fresh = fresh * detailed(estimate, reinjection.threshold, shape[:3])
                future = future + fresh
            future = euler(velocity, future, times)
        return as_frames(decoded(future))


def detailed(clip: Tensor, threshold: float, shape: tuple[int, ...]) -> Tensor:
    """(B, T, rows, columns, 1): 1 for each latent token at whose centre `clip` has an edge."""
    grey = functional.pad(clip.float().mean(dim=2), (1, 1, 1, 1), mode="replicate")
    down, across = grey.diff(n=2, dim=2)[..., 1:-1], grey.diff(n=2, dim=3)[..., 1:-1, :]
    laplacian = (down + across).abs()
    mask = laplacian > threshold * laplacian.std(dim=(2, 3), keepdim=True)
    tokens: Tensor = functional.interpolate(mask[:, None].float(), shape, mode="nearest-exact")
    return tokens.movedim(1, -1)
