"""A network. Its config: `{kind: plugin, target: plugins.network:TinyPlanner}`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import Network
from roadworks.policies.outputs import pose_loss


class TinyPlanner(Network):
    """Regresses waypoints from the speed and a 4x4 thumbnail."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        width = spec.model.options.get("width", 32)
        self.layers = nn.Sequential(
            nn.Linear(3 * 4 * 4 + 1, width), nn.ReLU(), nn.Linear(width, 3 * spec.labels.waypoints)
        )

    def predict(self, inputs: Inputs) -> Prediction:
        thumbnail = functional.adaptive_avg_pool2d(inputs.image / 255, 4).flatten(1)
        features = torch.cat([thumbnail, inputs.speed[:, None] / 10], dim=1)
        return Prediction(waypoints=self.layers(features).unflatten(1, (-1, 3)))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        # Labels are NaN beyond the end of a log, and `pose_loss` leaves those out.
        return {"waypoints": pose_loss(self.plan(batch.inputs)[:, None], batch.waypoints)}
