"""A network that can detect, and sees a parked car 10 m ahead wherever it looks."""

import torch

from plugins.network import TinyPlanner


class Wary(TinyPlanner):
    def detect(self, inputs):
        return torch.tensor([10.0, 0, 0, 4, 2, 0, 0]).expand(len(inputs.speed), 1, 7)
