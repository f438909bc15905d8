"""Plans from what the video transformer makes of the future. No video is decoded."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.drivelaw.backbone import VideoBackbone
from roadworks.policies.drivelaw.codec import as_clip
from roadworks.policies.drivelaw.config import DriveLawConfig
from roadworks.policies.drivelaw.planner import ActionTransformer
from roadworks.policies.flow import euler
from roadworks.policies.noise import own_noise
from roadworks.policies.sharing import normal


class DriveLaw(VideoBackbone):
    encoder_modules = ("codec",)

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, DriveLawConfig)
        model, seen = spec.model, spec.observation
        self.planner = ActionTransformer(model.planner, model.video, spec.labels.waypoints)
        sides = seen.height_px // model.codec.stride_px, seen.width_px // model.codec.stride_px
        self._future_shape = model.planner.future_latents, *sides, model.codec.channels
        # These come after the last block, so the waypoints' loss cannot reach them.
        self.video.ltx.proj_out.requires_grad_(False)
        self.video.ltx.scale_shift_table.requires_grad_(False)

    def calibrate(self, batches: Iterable[Batch]) -> None:
        self.planner.poses.calibrate(torch.cat([batch.waypoints for batch in batches]))

    def encode(self, image: Tensor) -> Tensor:
        return self.codec.encode_singly(as_clip(self.frames_of(image))).flatten(1, 3)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        noise = normal((len(batch.waypoints), *self._future_shape), batch.waypoints.device)
        return {"waypoints": self.planner.loss(self._features(batch.inputs, noise), batch)}

    def predict(self, inputs: Inputs) -> Prediction:
        shapes = {"future": self._future_shape, "waypoints": (self.spec.labels.waypoints, 3)}
        noise = own_noise(inputs, shapes)
        features = self._features(inputs, noise["future"])
        return Prediction(self.planner.sample(features, inputs, noise["waypoints"]))

    def _features(self, inputs: Inputs, noise: Tensor) -> list[Tensor]:
        """Each video block's, in the chosen denoising step. Training too sees no future."""
        seen = torch.unflatten(self.encoded(inputs).float(), 1, (-1, *self._future_shape[1:3]))
        given = self.video.given(seen, inputs)
        times = self.denoising_times[: self.planner.config.denoising_step]
        future = noise
        if len(times) > 1:
            with torch.no_grad():
                future = euler(partial(self.video.velocity, given), noise, times)
            torch.clear_autocast_cache()  # its copies of the weights would pass on no gradient
        features: list[Tensor] = self.video(given, future, future.new_full((1,) * 5, times[-1]))[0]
        return features
