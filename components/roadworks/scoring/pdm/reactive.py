"""NAVSIM's reactive traffic: the vehicles of now react to a rollout, and the rest is replayed."""

import numpy as np
import shapely

from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes
from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.scene import STEPS, LaneMap, PdmScene, outlines, speeds_of
from roadworks.scoring.pdm.tracks import Tracks, logged_poses
from roadworks.scoring.pdm.traffic import SNAP_REACH_M, IdmTraffic, in_intersection, snap_to_lane

_PARKED_SPEED = 0.1  # m/s


class ReactiveTraffic:
    def __init__(self, scene: PdmScene) -> None:
        self._agents = agents = scene.agents
        now, is_vehicle = agents.states[:, 0], agents.classes == BoxClass.VEHICLE
        self._replayed = logged_poses(agents, "v2")
        self._replayed[is_vehicle] = np.nan
        self._replayed[:, 0] = now[:, :3]

        everyone = Boxes(
            now[:, :3], agents.sizes, speeds_of(now), agents.classes, np.arange(len(now))
        )
        vehicles = everyone[is_vehicle & ~np.isnan(now[:, 0])]
        ego = scene.vehicle.centres(scene.pose), scene.vehicle.size
        self._start = IdmTraffic.start(scene.map, vehicles, *ego, as_navsim=True)
        # A vehicle that is neither driven nor left standing vanishes after the first step.
        stays = [_stays(scene.map, *it) for it in zip(vehicles.poses, vehicles.speeds, strict=True)]
        self._standing = vehicles[np.array(stays, dtype=bool)]
        self._standing_shapes = outlines(self._standing.poses, self._standing.sizes)
        self._overlaps = shapely.intersects(self._standing_shapes[:, None], self._standing_shapes)

    def around(self, states: Array) -> Tracks:
        """Everyone's motion, given one rollout (41, 11) of the ego."""
        poses, traffic, speeds = self._replayed.copy(), self._start, speeds_of(states)
        for step in range(1, STEPS):
            # NAVSIM shows the traffic a box that is centred on the ego's rear axle.
            traffic = traffic.step(states[step - 1, :3], speeds[step - 1])
            driven = traffic.boxes
            for boxes in (driven, self._standing[self._clear_of(driven)]):
                poses[boxes.tracks, step] = boxes.poses
        return Tracks.of(poses, self._agents)

    def _clear_of(self, driven: Boxes) -> Array:
        """Flags for the standing vehicles that touch no driven one, and none shown before them."""
        shapes = outlines(driven.poses, driven.sizes)
        shown = ~shapely.intersects(self._standing_shapes[:, None], shapes).any(axis=1)
        for row, earlier in np.argwhere(np.tril(self._overlaps, -1)):
            shown[row] &= not shown[earlier]
        return np.asarray(shown)


def _stays(lane_map: LaneMap, pose: Array, speed: float) -> bool:
    """Whether a vehicle is far from its lane's centre, or parked off the lanes."""
    if (snap := snap_to_lane(lane_map, pose, as_navsim=True)) is not None:
        return snap.distance_m > SNAP_REACH_M
    return speed < _PARKED_SPEED and not in_intersection(lane_map, pose)
