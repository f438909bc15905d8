"""Scenes from a `Drive`: any log that has lanes and labelled traffic."""

from itertools import compress, groupby

import numpy as np
import shapely

from roadworks.errors import UsageError
from roadworks.scene.drive import Drive
from roadworks.scene.geometry import Array, direction, to_local
from roadworks.scoring.pdm.lane_map import lane_map_of
from roadworks.scoring.pdm.route import lay_route, straight_on
from roadworks.scoring.pdm.scene import (
    AGENT_TIMES_S,
    FRAME_S,
    HISTORY_TIMES_S,
    PLAN_TIMES_S,
    Agents,
    LaneId,
    LaneMap,
    MapLane,
    PdmScene,
)

_DIFFERENCE_S = 0.25  # rates are differences from this long before to this long after
_REVERSING = 0.2  # m/s; slower backward motion is jitter

_ROUTE_SPAN_M = (-10.0, 200.0)
_ROUTE_SPACING_M = 2.0
_LANE_REACH_M = 3.0
# Matching costs are in metres of distance from a lane's centre.
_OPPOSITE_COST, _LANE_CHANGE_COST, _JUMP_COST = 20.0, 2.0, 20.0
_OFF_LANE_COST = 8.0  # enough for passing on the wrong side, but not for a U-turn


class Unscorable(UsageError):
    """A drive lacks, at the time asked for, something that the score is made from."""

    def __init__(self, where: str, reason: str) -> None:
        super().__init__(f"{where} {reason}.")
        self.reason = reason


def scene_times(drive: Drive, every_s: float = FRAME_S) -> Array:
    """The times that have 1.5 s of the drive before them, and 5 s after."""
    times_s = np.arange(-HISTORY_TIMES_S[0], drive.duration_s, every_s)
    return np.asarray(times_s[drive.covers(times_s + AGENT_TIMES_S[-1])])


def scene_from_drive(drive: Drive, time_s: float, lane_map: LaneMap | None = None) -> PdmScene:
    """Raises `Unscorable`. For many scenes of one drive, pass `lane_map_of(drive.road)`."""
    where = f"{drive.name} at {time_s:g} s"
    if drive.road is None:
        raise Unscorable(drive.name, "has no map")
    if not drive.covers(time_s + np.r_[HISTORY_TIMES_S, AGENT_TIMES_S]).all():
        raise Unscorable(where, "lacks 1.5 s of past or 5 s of future")
    if (agents := _agents(drive, time_s)) is None:
        raise Unscorable(where, "has unlabelled traffic within the next 5 s")
    lane_map = lane_map or lane_map_of(drive.road)
    if (blocks := _route_blocks(drive, time_s, lane_map)) is None:
        raise Unscorable(where, "is on no lane that leads its way")
    pose = drive.poses_at(time_s)
    route_lanes, centreline = lay_route(lane_map.lanes, blocks, pose, drive.vehicle)
    return PdmScene(
        history=_ego_states(drive, time_s + HISTORY_TIMES_S),
        agents=agents,
        map=lane_map,
        route_lanes=route_lanes,
        centreline=centreline,
        human=to_local(drive.poses_at(time_s + PLAN_TIMES_S), pose),
        vehicle=drive.vehicle,
    )


def _ego_states(drive: Drive, times_s: Array) -> Array:
    """(T, 7), without side slip."""
    around_s = np.clip(
        times_s + np.array([[-_DIFFERENCE_S], [0], [_DIFFERENCE_S]]), 0, drive.duration_s
    )
    before, poses, after = drive.poses_at(around_s)
    span_s = around_s[2] - around_s[0]
    rates = (after - before) / span_s[:, None]
    speeds = np.interp(around_s, drive.times_s, drive.speeds) * _sense(rates[:, :2], poses[:, 2])
    ax, ay = (speeds[2] - speeds[0]) / span_s, speeds[1] * rates[:, 2]
    return np.column_stack([poses, speeds[1], np.zeros(len(poses)), ax, ay])


def _sense(velocities: Array, yaws: Array) -> Array:
    """-1 where velocities (..., 2) point backwards, else 1: a log's speeds have no sign."""
    return np.where((velocities * direction(yaws)).sum(axis=-1) < -_REVERSING, -1.0, 1.0)


def _agents(drive: Drive, time_s: float) -> Agents | None:
    frames = [
        boxes for at_s in AGENT_TIMES_S if (boxes := drive.traffic.at(time_s + at_s)) is not None
    ]
    if len(frames) < len(AGENT_TIMES_S):
        return None
    tracks, first = np.unique(np.concatenate([boxes.tracks for boxes in frames]), return_index=True)
    poses = np.full((len(tracks), len(frames), 3), np.nan)
    speeds = np.full(poses.shape[:2], np.nan)
    for frame, boxes in enumerate(frames):
        rows = np.searchsorted(tracks, boxes.tracks)
        poses[rows, frame], speeds[rows, frame] = boxes.poses, boxes.speeds

    moves = np.diff(poses[..., :2], axis=1, prepend=np.nan, append=np.nan) / FRAME_S
    moved = np.nan_to_num(np.where(np.isnan(moves[:, 1:]), moves[:, :-1], moves[:, 1:]))
    speeds = np.where(np.isnan(speeds), np.linalg.norm(moved, axis=-1), speeds)
    velocities = (speeds * _sense(moved, poses[..., 2]))[..., None] * direction(poses[..., 2])
    return Agents(
        states=np.concatenate([poses, velocities], axis=-1),
        sizes=np.concatenate([boxes.sizes for boxes in frames])[first, :2],
        classes=np.concatenate([boxes.classes for boxes in frames])[first],
    )


def _route_blocks(drive: Drive, time_s: float, lane_map: LaneMap) -> list[LaneId] | None:
    """The blocks that the drive's route passes through, and straight on from where it ends."""
    offsets_m = np.arange(*_ROUTE_SPAN_M, _ROUTE_SPACING_M)
    poses = drive.route.poses_at(drive.progress_at(time_s) + offsets_m)
    poses[offsets_m == 0] = drive.poses_at(time_s)  # also for an ego that never moves
    known = ~np.isnan(poses[:, 0])
    poses, offsets_m = poses[known], offsets_m[known]

    near = shapely.dwithin(
        [lane.outline for lane in lane_map.lanes.values()],
        shapely.multipoints(poses[:, :2]),
        _LANE_REACH_M,
    )
    lanes = list(compress(lane_map.lanes.values(), near))
    if not lanes:
        return None
    costs = np.stack([_misfit(lane, poses) for lane in lanes], axis=1)
    on_a_lane = costs.min(axis=1) < _OFF_LANE_COST
    if not on_a_lane[offsets_m == 0].all():
        return None
    way = [lanes[row] for row, _ in groupby(_cheapest_sequence(costs[on_a_lane], lanes))]
    way += straight_on(way[-1], lane_map.lanes, _ROUTE_SPAN_M[1] - offsets_m[on_a_lane][-1])
    return [lane.block for lane in _with_skipped_lanes(way, lane_map)]


def _misfit(lane: MapLane, poses: Array) -> Array:
    """The costs (P,) of saying that poses (P, 3) are on a lane."""
    arc_m, distance_m = lane.path.project(poses[:, :2])
    alignment = np.cos(lane.path.poses_at(arc_m)[:, 2] - poses[:, 2])
    return np.asarray(distance_m + _OPPOSITE_COST * (1 - alignment) / 2)


def _cheapest_sequence(costs: Array, lanes: list[MapLane]) -> list[int]:
    """A lane for each row of `costs` (P, L), preferring those that lead into each other."""
    follows = np.array([[to.id in lane.successors for to in lanes] for lane in lanes])
    beside = np.array([[to.block == lane.block for to in lanes] for lane in lanes])
    moves = np.where(beside | follows @ follows, _LANE_CHANGE_COST, _JUMP_COST)
    moves[follows | np.eye(len(lanes), dtype=bool)] = 0.0

    totals, came_from = costs[0], []
    for row in costs[1:]:
        options = totals[:, None] + moves
        came_from.append(options.argmin(axis=0))
        totals = options.min(axis=0) + row
    sequence = [int(totals.argmin())]
    for previous in reversed(came_from):
        sequence.append(int(previous[sequence[-1]]))
    return sequence[::-1]


def _with_skipped_lanes(way: list[MapLane], lane_map: LaneMap) -> list[MapLane]:
    """Puts back lanes so short that they fell between two samples of the route."""
    whole = way[:1]
    for lane in way[1:]:
        if lane.id not in whole[-1].successors and lane.block != whole[-1].block:
            onward = [lane_map.lanes[id] for id in whole[-1].successors if id in lane_map.lanes]
            whole += [link for link in onward if lane.id in link.successors][:1]
        whole.append(lane)
    return whole
