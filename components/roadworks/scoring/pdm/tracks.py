"""Where the other road users are at every step: replayed from the log, or forecast."""

from typing import NamedTuple

import numpy as np
import shapely

from roadworks.scene.classes import BoxClass
from roadworks.scene.geometry import Array, direction, interpolate, wrap_angle
from roadworks.scoring.pdm.scene import (
    AGENT_TIMES_S,
    RANGE_M,
    STEP_S,
    STEPS,
    STEPS_PER_FRAME,
    Agents,
    PdmScene,
    Version,
    outlines,
    speeds_of,
)

_LONGEST = (len(AGENT_TIMES_S) - 1) * STEPS_PER_FRAME + 1
_STEPS_KNOWN = {"v1": _LONGEST, "v2": STEPS}
_MOST_FORECAST = {
    BoxClass.STATIC: 50,
    BoxClass.VEHICLE: 50,
    BoxClass.PEDESTRIAN: 25,
    BoxClass.TWO_WHEELER: 10,
}
FORECAST_PERIOD = 2
"""A forecast moves on at every second step."""


class Tracks(NamedTuple):
    """A road users over T steps of 0.1 s."""

    centres: Array  # (A, T, 2), NaN while absent
    headings: Array  # (A, T, 2) unit vectors
    sizes: Array  # (A, 2): length and width in m
    static: Array  # (A,) flags: cones, barriers and the like
    first_speeds: Array  # (A,) in m/s when first seen, and 0 if static
    bounds: Array  # (A, 4): least x and y, and greatest, of the centre over all steps

    @classmethod
    def of(cls, poses: Array, agents: Agents, rows: Array | None = None) -> "Tracks":
        """From poses (A, T, 3) for all agents: those at `rows`, or else all that are ever there."""
        if rows is None:
            rows = np.flatnonzero(~np.isnan(poses[..., 0]).all(axis=1))
        centres, states = np.ascontiguousarray(poses[rows, :, :2]), agents.states[rows]
        first = states[np.arange(len(states)), np.isnan(states[..., 0]).argmin(axis=1)]
        static = agents.classes[rows] == BoxClass.STATIC
        return cls(
            centres=centres,
            headings=direction(poses[rows, :, 2]),
            sizes=np.ascontiguousarray(agents.sizes[rows], dtype=float),
            static=static,
            first_speeds=np.where(static, 0.0, speeds_of(first)).astype(float),
            bounds=np.hstack([np.fmin.reduce(centres, axis=1), np.fmax.reduce(centres, axis=1)]),
        )

    def outlines_at(self, step: int) -> Array:
        """Polygons (A,). All must be present."""
        yaws = np.arctan2(self.headings[:, step, 1], self.headings[:, step, 0])
        return outlines(np.column_stack([self.centres[:, step], yaws]), self.sizes)


def logged_poses(agents: Agents, version: Version) -> Array:
    """Poses (A, T, 3) at 10 Hz from each agent's first frame to its last, and NaN outside."""
    steps = np.arange(_STEPS_KNOWN[version])
    frame_steps = steps[::STEPS_PER_FRAME]
    poses = np.full((len(agents.states), len(steps), 3), np.nan)
    for row, frames in enumerate(agents.states[:, : len(frame_steps), :3]):
        seen = ~np.isnan(frames[:, 0])
        if seen.sum() == 1:
            poses[row] = frames[seen]  # NAVSIM lets it stand there throughout
        elif seen.any():
            knots = np.column_stack([frames[seen, :2], np.unwrap(frames[seen, 2])])
            poses[row] = interpolate(steps, frame_steps[seen], knots, outside=np.nan)
    return poses


def replay(scene: PdmScene, version: Version) -> Tracks:
    poses = logged_poses(scene.agents, version)
    if version == "v2":
        poses[_touching_ego(poses[:, 0], scene)] = np.nan
    return Tracks.of(poses, scene.agents)


def forecast(scene: PdmScene) -> Tracks:
    """The nearest agents of now, each keeping its speed along its heading."""
    agents, now = scene.agents, scene.agents.states[:, 0]
    distances_m = np.linalg.norm(now[:, :2] - scene.vehicle.centres(scene.pose)[:2], axis=1)
    in_range = np.argsort(distances_m)[: np.count_nonzero(distances_m <= RANGE_M)]
    rows = np.concatenate(
        [in_range[agents.classes[in_range] == kind][:most] for kind, most in _MOST_FORECAST.items()]
    )
    rows = rows[~_touching_ego(now[:, :3], scene)[rows]]

    forwards = np.abs(wrap_angle(now[:, 2] - np.arctan2(now[:, 4], now[:, 3]))) < np.pi / 2
    speeds = np.where(forwards, 1, -1) * speeds_of(now) * (agents.classes != BoxClass.STATIC)
    times_s = np.arange(_LONGEST) // FORECAST_PERIOD * FORECAST_PERIOD * STEP_S
    poses = np.repeat(now[:, None, :3].astype(float), _LONGEST, axis=1)
    poses[..., :2] += times_s[:, None] * (speeds[:, None] * direction(now[:, 2]))[:, None]
    return Tracks.of(poses, agents, rows)


def _touching_ego(poses: Array, scene: PdmScene) -> Array:
    """Flags (A,) for the agents' poses (A, 3), which are NaN where absent."""
    touching = ~np.isnan(poses[:, 0])
    boxes = outlines(poses[touching], scene.agents.sizes[touching])
    touching[touching] = shapely.intersects(boxes, scene.footprint)
    return np.asarray(touching)
