"""Plans with the selector, the veto or both. They know only what the network itself detects."""

from collections.abc import Sequence

import torch

from roadworks.driver.config import DriverConfig
from roadworks.driver.inference import SecondThoughts
from roadworks.driver.selector import selected, strays
from roadworks.driver.veto import vetoed
from roadworks.policies.batch import Inputs
from roadworks.policies.network import Network
from roadworks.scene.driving import Plan, Situation
from roadworks.scene.geometry import Array


class Options:
    def __init__(
        self, network: Network, device: torch.device, config: DriverConfig, times_s: Array
    ) -> None:
        self._network = SecondThoughts(network, device)
        self._config, self._times_s = config, times_s

    def plan(self, inputs: Inputs, situations: Sequence[Situation]) -> list[Plan]:
        """Only the situations that need detections or other plans pay for them."""
        config, (waypoints, inputs) = self._config, self._network.plan(inputs)
        plans = self._timed(waypoints)
        astray, slow = [], []
        for row, now in enumerate(situations):
            if config.selector and strays(plans[row], now, config.selection):
                astray.append(row)
            if config.veto and now.speed < config.braking.below_speed:
                slow.append(row)

        boxes = self._network.detect(inputs, sorted({*astray, *slow}))
        for row, others in self._network.alternatives(
            inputs, astray, config.selection.draws
        ).items():
            plans[row] = selected(
                plans[row], self._timed(others), situations[row], boxes[row], config
            )
        for row in slow:
            plans[row] = vetoed(plans[row], situations[row].speed, boxes[row], config)
        return plans

    def _timed(self, waypoints: Array) -> list[Plan]:
        return [Plan(self._times_s, poses) for poses in waypoints]
