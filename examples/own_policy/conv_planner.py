"""A policy that Roadworks does not know. See docs/your-own-policy.md."""

import torch
from torch import Tensor, nn

from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.network import Network
from roadworks.policies.outputs import pose_loss


class ConvPlanner(Network):
    """Regresses the steps between waypoints from the image, the speed and the target points."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        width = spec.model.options.get("width", 32)
        self.eyes = nn.Sequential(
            nn.Conv2d(3, width, kernel_size=4, stride=4),
            nn.ReLU(),
            nn.Conv2d(width, width, kernel_size=3, stride=2, padding=1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(8),
            nn.Flatten(),
        )
        features = 8 * 8 * width + 1 + 2 * len(spec.observation.target_distances_m)
        self.head = nn.Sequential(
            nn.Linear(features, 4 * width),
            nn.ReLU(),
            nn.Linear(4 * width, 3 * spec.labels.waypoints),
        )

    def predict(self, inputs: Inputs) -> Prediction:
        targets = inputs.target_points.nan_to_num().flatten(1)  # NaN beyond the route's end
        features = [self.eyes(inputs.image / 255), inputs.speed[:, None] / 10, targets / 50]
        steps = self.head(torch.cat(features, dim=1)).unflatten(1, (-1, 3))
        return Prediction(waypoints=steps.cumsum(dim=1))  # (B, K, 3) x, y, yaw

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        # Labels are NaN beyond the end of a log, and `pose_loss` leaves those out.
        return {"waypoints": pose_loss(self.plan(batch.inputs)[:, None], batch.waypoints)}
