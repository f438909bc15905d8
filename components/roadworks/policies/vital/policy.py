"""VITAL's policy. Future frames give its targets in training, and no plan depends on them."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.ego import EGO_VALUES
from roadworks.policies.outputs import near_weights, pose_loss
from roadworks.policies.sharing import masked_mean
from roadworks.policies.vital.actor import Actor
from roadworks.policies.vital.codes import CodesNetwork
from roadworks.policies.vital.config import CnnConfig, VitalConfig
from roadworks.policies.vital.frames import CnnEncoder, Encoder
from roadworks.policies.vital.planner import Planner


def _encoder(model: VitalConfig, spec: NetworkSpec) -> Encoder:
    if isinstance(model.encoder, CnnConfig):
        return CnnEncoder(model.encoder, spec.observation)
    from roadworks.policies.vital.video import VideoEncoder  # diffusers takes seconds to import

    return VideoEncoder(model.encoder, spec)


class Vital(CodesNetwork):
    encoder_modules = ("encoder",)
    plans_on_device = True
    emphasis: Tensor

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, VitalConfig)
        model, codes, poses = spec.model, self.basis.mean.shape, spec.labels.waypoints
        self.requires_grad_(False)  # the tokenizer
        self.encoder = _encoder(model, spec)
        self.planner = Planner(model.planner, self.encoder.shape, codes)
        emphasis = near_weights(poses, model.planner.near_emphasis)
        self.register_buffer("emphasis", emphasis, persistent=False)
        self.actor: Actor | None = None
        if model.actor is not None:
            self.requires_grad_(False)
            features = self.seconds * model.planner.width + EGO_VALUES + codes.numel() + 3 * poses
            self.actor = Actor(model.actor, spec.labels, features)

    def encode(self, image: Tensor) -> Tensor:
        tokens: Tensor = self.encoder(image)
        return tokens

    def fit(self, batches: Iterable[Batch]) -> None:
        if self.actor is not None:
            self.actor.fit(torch.cat([self.base_plan(batch.inputs)[1] for batch in batches]))
        elif self.tokenizer is None:  # no earlier stage has fitted the codes
            super().fit(batches)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """With an actor, only its own."""
        inputs = batch.inputs
        if self.actor is not None:
            assert batch.tries is not None
            return self.actor.losses(self.actor(self.base_plan(inputs)[1]), batch.tries, self.basis)
        codes, known = self.true_codes(batch)
        found = self.planner.denoised(self.encoded(inputs), self.planner.ego_values(inputs), codes)
        return {
            "flow": masked_mean((found - codes[:, None]).square(), known[:, None, :, None]),
            "waypoints": pose_loss(self.decoded(found), batch.waypoints, self.emphasis),
        }

    def predict(self, inputs: Inputs) -> Prediction:
        plan, features = self.base_plan(inputs)
        if self.actor is not None:
            plan = plan + self.actor.change(self.actor(features), self.basis)
        return Prediction(waypoints=plan)

    def base_plan(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The planner's (B, K, 3), and all that the actor is told of it, (B, F)."""
        ego = self.planner.ego_values(inputs)
        codes, hidden = self.planner.sample(self.encoded(inputs), ego)
        plan = self.decoded(codes)
        return plan, torch.cat([one.flatten(1) for one in (hidden, ego, codes, plan)], dim=1)

    def download_weights(self, folder: Path) -> None:
        self.encoder.download_weights(folder)

    def load_downloaded(self, folder: Path) -> None:
        self.encoder.load_downloaded(folder)
