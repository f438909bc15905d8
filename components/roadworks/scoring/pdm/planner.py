"""PDM-Closed (Dauner et al., 2023), the rule-based planner whose progress sets the bar.

It proposes IDM drives along and beside the centreline, and keeps the one that scores best against
a forecast. It knows only the present.
"""

from dataclasses import replace

import numpy as np
import shapely
from shapely.ops import substring

from roadworks.scene.geometry import Array, direction, shifted
from roadworks.scoring.pdm.comfort import comfort_checks
from roadworks.scoring.pdm.formula import earned_progress_m, ego_progress, total_score
from roadworks.scoring.pdm.idm import Idm
from roadworks.scoring.pdm.path import LanePath
from roadworks.scoring.pdm.rollout import roll_out
from roadworks.scoring.pdm.route import starting_lane
from roadworks.scoring.pdm.rules import Rules
from roadworks.scoring.pdm.scene import STEP_S, STEPS, PdmScene, State, Version, outlines
from roadworks.scoring.pdm.tracks import FORECAST_PERIOD, Tracks, forecast

_IDM = Idm(acceleration=1.5, braking=3.0, exponent=10)
_OFFSETS_LEFT_M = (0.0, -1.0, 1.0)
_SHARES_OF_LIMIT = np.array([0.2, 0.4, 0.6, 0.8, 1.0])
_DEFAULT_LIMIT = 15.0  # m/s
_CORRIDOR_S = 5.0
_FIRST_ARC_M = 1e-5  # NAVSIM samples a path no earlier


def plan_reference(scene: PdmScene, version: Version) -> Array:
    """The best proposal, before its rollout: map-frame poses (41, 3) of the rear axle."""
    if scene.red_lights is not None:
        as_now = {lane: np.full(len(red), red[0]) for lane, red in scene.red_lights.items()}
        scene = replace(scene, red_lights=as_now)
    tracks = forecast(scene)
    obstacles = _Obstacles(scene, tracks)
    limit = starting_lane(scene.lanes_on_route, scene.pose, scene.vehicle).speed_limit
    wanted = _SHARES_OF_LIMIT * (limit or _DEFAULT_LIMIT)
    paths = [LanePath(shifted(scene.centreline.poses, left_m=left_m)) for left_m in _OFFSETS_LEFT_M]
    proposals = np.concatenate([_propose(scene, path, wanted, obstacles) for path in paths])

    states = roll_out(proposals, scene.history[-1], scene.vehicle.wheelbase_m)
    verdict = Rules(scene, version).judge(states, [tracks])
    parts = verdict.parts | {
        "ep": ego_progress(verdict, earned_progress_m(verdict, version).max(), version),
        "comfort": np.asarray(comfort_checks(states).all(axis=1), float),
        "hc": np.ones(len(states)),
        "ec": np.full(len(states), np.nan),
    }
    return np.asarray(proposals[total_score(parts, version).argmax()])


class _Obstacles:
    """All that a proposal may have to follow: forecast agents, and then red lanes."""

    def __init__(self, scene: PdmScene, tracks: Tracks) -> None:
        ego = scene.footprint
        lights = [lane for lane, red in scene.red_lanes if red[0] and not ego.within(lane)]
        self.agents = len(tracks.sizes)
        self.velocities = tracks.first_speeds[:, None] * tracks.headings[:, 0]
        self.shapes_at = {
            step: np.array([*tracks.outlines_at(step), *lights], dtype=object)
            for step in range(FORECAST_PERIOD, STEPS, FORECAST_PERIOD)
        }


def _propose(scene: PdmScene, path: LanePath, wanted: Array, obstacles: _Obstacles) -> Array:
    """Poses (S, 41, 3) along one path, for each of the wanted speeds (S,)."""
    start_m = float(path.project(scene.pose[:2])[0])
    corridor = _corridor(path, start_m, start_m + wanted.max() * _CORRIDOR_S, scene.vehicle.width_m)
    arcs_m = np.full((len(wanted), STEPS), start_m)
    speeds = np.full(len(wanted), float(scene.history[-1, State.VX]))
    # Until the first look ahead, a leader stands at the start of the path, so every plan brakes.
    leaders = np.zeros((len(wanted), 2))
    for step in range(1, STEPS):
        here_m = arcs_m[:, step - 1]
        if step in obstacles.shapes_at:
            leaders = _leaders(scene, path, corridor, here_m, obstacles, step)
        arcs_m[:, step] = here_m + STEP_S * speeds
        for row, (leader_m, leader_speed) in enumerate(leaders):
            gap_m = leader_m - here_m[row]
            speeds[row] = _IDM.next_speed(speeds[row], wanted[row], gap_m, leader_speed)
    return path.poses_at(np.maximum(arcs_m, _FIRST_ARC_M))


def _corridor(path: LanePath, start_m: float, end_m: float, width_m: float) -> shapely.Geometry:
    points = path.points[(start_m <= path.arc_m) & (path.arc_m <= end_m)]
    if len(points) > 1:
        line = shapely.LineString(points)
    else:
        line = substring(shapely.LineString(path.points), start_m, end_m)
    corridor = line.buffer(width_m / 2, cap_style="square")
    shapely.prepare(corridor)
    return corridor


def _leaders(
    scene: PdmScene,
    path: LanePath,
    corridor: shapely.Geometry,
    arcs_m: Array,
    obstacles: _Obstacles,
    step: int,
) -> Array:
    """The arc length and speed (S, 2) of what is next ahead of the egos at `arcs_m` (S,)."""
    rows = np.flatnonzero(shapely.intersects(corridor, obstacles.shapes_at[step]))
    shapes = obstacles.shapes_at[step][rows]
    ahead = path.project(shapely.get_coordinates(shapely.centroid(shapes)))[0] > arcs_m[:, None]
    poses = path.poses_at(np.maximum(arcs_m, _FIRST_ARC_M))
    egos = outlines(scene.vehicle.centres(poses), scene.vehicle.size)
    gaps_m = np.where(ahead, shapely.distance(egos[:, None], shapes), np.inf)

    # As in NAVSIM, a proposal inherits from the slower one what its own leader does not set.
    leaders, speed, margin_m = [], 0.0, 0.0
    for ego, its_gaps_m in enumerate(gaps_m):
        if ahead[ego].any():
            leader_m, leader = arcs_m[ego] + its_gaps_m.min(), rows[its_gaps_m.argmin()]
            if leader < obstacles.agents:
                speed = obstacles.velocities[leader] @ direction(poses[ego, 2])
        else:
            leader_m, margin_m = path.length_m, scene.vehicle.length_m / 2
        leaders.append((leader_m - margin_m, speed))
    return np.array(leaders)
