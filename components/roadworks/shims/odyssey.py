"""The planner that Odyssey's runtime loads. Its `repo` is the shard's folder."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odyssey_bridge.planners.base import (  # type: ignore[import-not-found]
    RIG_CAMERAS,
    NavsimPlanner,
)
from odyssey_bridge.route_sidecar import StaticRouteCenterline  # type: ignore[import-not-found]

from .client import Policy
from .timing import ODYSSEY_AHEAD_S, ODYSSEY_STEP_S


class Planner(NavsimPlanner):  # type: ignore[misc]
    TAG = "roadworks"
    PLAN_DT = ODYSSEY_STEP_S
    SD_ROUTE = "features"
    uses_driving_command = False

    def build(self) -> None:
        """Odyssey looks up `_sensor_config` and `_route_builder` by these names."""
        asked = {name: self.cameras.get(name, False) for name in RIG_CAMERAS}
        self._sensor_config = SimpleNamespace(**asked)
        self._route_builder = StaticRouteCenterline(None, sidecar_dir=self.route_file, strict=True)
        self._policy = Policy(self.repo)

    def infer(self, frames: list[dict[str, Any]]) -> NDArray[Any]:
        frame = frames[-1]
        step = int(frame["frame_idx"])
        if step == 0:
            self._policy.close()
            self._policy = Policy(self.repo)
        # Past the route's end this raises `RouteExhausted`, with which Odyssey ends the episode.
        centreline, valid = (np.asarray(part)[0] for part in self._route_builder.build(frame))
        to_world, time_s = np.asarray(frame["ego2global"]), step * ODYSSEY_STEP_S
        return self._policy.plan(
            time_s,
            pose=[*to_world[:2, 3], np.arctan2(to_world[1, 0], to_world[0, 0])],
            speed=np.hypot(*frame["ego_dynamic_state"][:2]),
            frames={time_s: self._images(step)},
            ahead_s=ODYSSEY_AHEAD_S,
            route=centreline[valid, :2],
        )

    def _images(self, step: int) -> dict[str, Any]:
        # Calling `input_builder` would import NAVSIM, so this reads the bank that it belongs to.
        return {name: by_step[step] for name, by_step in self.input_builder.__self__.images.items()}
