"""A trained network at the wheel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.driver.fitting import ABILITIES, check_driver, require_abilities, resampled
from roadworks.driver.inference import implements, planning
from roadworks.driver.options import Options
from roadworks.errors import UsageError
from roadworks.policies.batch import Inputs
from roadworks.policies.checkpoint import load_network, read_provenance
from roadworks.policies.device import choose_device
from roadworks.policies.network import Network
from roadworks.scene.driving import Plan, Situation
from roadworks.scene.observation import Observation, ego_history, stack_views, target_points

_AT_ONCE = 32


class NeuralDriver:
    def __init__(
        self, network: Network, device: str = "auto", config: DriverConfig = PLAIN
    ) -> None:
        model, place = network.spec.model, choose_device(device)
        require_abilities(model, [name for name in ABILITIES if implements(network, name)], config)
        if resampled(model, config) != model:
            raise UsageError("A network is built with its sampling: use `NeuralDriver.load`.")
        self.network, self._plan = network, planning(network, place)
        self._config, labels = network.spec.observation, network.spec.labels
        self.frame_ages_s, self.cameras = (*self._config.past_s, 0.0), self._config.cameras
        self.times_s = np.arange(1, labels.waypoints + 1) * labels.waypoint_step_s
        self._options = Options(network, place, config, self.times_s) if config.detects else None

    @classmethod
    def load(
        cls, checkpoint: Path | str, device: str = "auto", config: DriverConfig = PLAIN
    ) -> "NeuralDriver":
        model = read_provenance(Path(checkpoint)).network.model
        check_driver(model, config)
        return cls(load_network(checkpoint, resampled(model, config)), device, config)

    def observe(self, now: Situation) -> Observation:
        image = stack_views(now.frames, self._config)
        points = target_points(now.route, now.route_progress_m, now.pose, self._config)
        history = ego_history(now.trail, now.time_s, now.pose, now.speed)
        return Observation(image, now.speed, points, history)

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        plans = []
        for start in range(0, len(situations), _AT_ONCE):
            some = situations[start : start + _AT_ONCE]
            seen = [self.observe(now) for now in some]
            if self._options is None:
                plans += self.plan_observations(seen)
            else:
                plans += self._options.plan(as_inputs(seen), some)
        return plans

    def plan_observations(self, observations: Sequence[Observation]) -> list[Plan]:
        """The network's own, with no selector and no veto."""
        waypoints = self._plan(as_inputs(observations)).double().numpy()
        return [Plan(self.times_s, poses) for poses in waypoints]


def as_inputs(observations: Sequence[Observation]) -> Inputs:
    return Inputs(
        torch.from_numpy(np.stack([seen.image for seen in observations])),
        torch.tensor([seen.speed for seen in observations], dtype=torch.float32),
        torch.from_numpy(np.stack([seen.target_points for seen in observations])).float(),
        torch.from_numpy(np.stack([seen.history for seen in observations])).float(),
    )
