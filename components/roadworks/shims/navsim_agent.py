"""The agent that NAVSIM's devkit loads, in v1 and v2."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from navsim.agents.abstract_agent import AbstractAgent  # type: ignore[import-not-found]
from navsim.common.dataclasses import SensorConfig, Trajectory  # type: ignore[import-not-found]

from .client import Policy
from .timing import NAVSIM_AHEAD_S, NAVSIM_HISTORY_S


class Agent(AbstractAgent):  # type: ignore[misc]
    def __init__(self, folder: str, **base_arguments: Any) -> None:
        super().__init__(**base_arguments)
        self._folder = folder
        with closing(Policy(folder)) as policy:
            ages_s, self._cameras = policy.frame_ages_s, list(policy.cameras.values())
        self._shown = sorted({int(np.abs(NAVSIM_HISTORY_S + age_s).argmin()) for age_s in ages_s})

    def name(self) -> str:
        return "roadworks"

    def initialize(self) -> None:
        pass

    def get_sensor_config(self) -> Any:
        return replace(SensorConfig.build_no_sensors(), **dict.fromkeys(self._cameras, self._shown))

    def compute_trajectory(self, agent_input: Any) -> Any:
        frames = {
            NAVSIM_HISTORY_S[row]: {
                name: getattr(agent_input.cameras[row], name).image for name in self._cameras
            }
            for row in self._shown
        }
        *earlier, now = agent_input.ego_statuses  # their poses are in the ego frame of now
        speed = np.hypot(*now.ego_velocity)
        trail = np.column_stack([NAVSIM_HISTORY_S[:-1], [status.ego_pose for status in earlier]])
        with closing(Policy(self._folder)) as policy:
            poses = policy.plan(0.0, np.zeros(3), speed, frames, NAVSIM_AHEAD_S, trail=trail)
        return Trajectory(poses.astype(np.float32))
