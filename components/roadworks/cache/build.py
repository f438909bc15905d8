"""Turns one log into one store."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from roadworks.cache.clips import pick_clips
from roadworks.cache.config import CacheConfig
from roadworks.cache.database import NO_FRAME, encode_frame, encode_sample, write_database
from roadworks.cache.labels import Labeller
from roadworks.cache.summary import LogSummary
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.config import MissingCamera
from roadworks.logs.footprint import Footprint
from roadworks.logs.log import read_with
from roadworks.logs.moments import Window, choose_moments
from roadworks.logs.rig import Rig
from roadworks.scene.config import LabelConfig, ObservationConfig
from roadworks.scene.drive import Drive
from roadworks.scene.geometry import Array
from roadworks.scene.observation import ego_history, pick_frames, resize_frame, target_points
from roadworks.settings import ImportPath, Settings

_BRAKING_WINDOW_S, _BRAKING_LOSS, _CRAWLING_SPEED = 2.0, 1.5, 3.0  # s, m/s, m/s


class StoreRecipe(Settings):
    """All that shapes a store, apart from its log."""

    observation: ObservationConfig
    labels: LabelConfig
    cache: CacheConfig
    missing_camera: MissingCamera
    reader: ImportPath
    rate_hz: PositiveFloat
    max_route_kink_deg: PositiveFloat | None


def build_store(log_folder: Path, recipe: StoreRecipe, out: Path) -> None:
    """A log that cannot be used gets a summary that says why, and no database."""
    try:
        summary = _build(log_folder, recipe, out)
    except UnusableLog as fault:
        summary = LogSummary(unusable=fault.reason, detail=fault.detail)
    (out / summary.file_name).write_bytes(summary.encoded())


def _build(log_folder: Path, recipe: StoreRecipe, out: Path) -> LogSummary:
    log = read_with(recipe.reader, log_folder)
    drive, footage = log.drive, log.footage(recipe.missing_camera, recipe.observation.cameras)
    horizon_s = recipe.labels.waypoints * recipe.labels.waypoint_step_s
    window = Window(recipe.cache.min_past_s, recipe.cache.min_future_s, horizon_s)
    moments, rejected = choose_moments(
        drive, footage.times_s, recipe.rate_hz, window, recipe.max_route_kink_deg
    )
    if not moments:
        return LogSummary(unusable="no usable sample", rejected_samples=rejected)

    clips = pick_clips(footage.times_s, moments, recipe.labels.future_s)
    records, stacks = _frames(footage, moments, clips[clips != NO_FRAME], recipe)
    labeller, times_s = Labeller(drive, recipe.labels), footage.times_s[moments].tolist()
    motion, poses = labeller.motion(np.array(times_s)), drive.poses_at(times_s)
    for position, (now_s, pose, frames) in enumerate(zip(times_s, poses, stacks, strict=True)):
        boxes, speed = drive.traffic.at(now_s), drive.speed_at(now_s)
        arrays = {name: labels[position] for name, labels in motion.items()} | {
            "frames": frames,
            "clip": clips[position],
            "speed": np.array(speed),
            "history": ego_history(drive.trail_before(now_s), now_s, pose, speed),
            "target_points": target_points(
                drive.route, drive.progress_at(now_s), pose, recipe.observation
            ),
            "boxes": labeller.boxes(pose, boxes),
            "has_boxes": np.array(boxes is not None),
            "has_map": np.array(drive.road is not None),
        }
        records |= encode_sample(position, labeller.semantics(pose, boxes), arrays)
    write_database(out, records)
    return LogSummary(
        rendered=footage.rendered,
        times_s=times_s,
        route_left_m=[round(drive.route.length_m - drive.progress_at(t), 1) for t in times_s],
        braking=[_brakes_or_crawls(drive, now_s) for now_s in times_s],
        rejected_samples=rejected,
        ends_before_s=np.compress((clips == NO_FRAME).all(axis=0), recipe.labels.future_s).tolist(),
        footprint=Footprint.of(drive),
    )


def _frames(
    rig: Rig, moments: Sequence[int], future: Array, recipe: StoreRecipe
) -> tuple[dict[str, bytes], Array]:
    """The frames' records, and the numbers (M, views) of those that each sample stacks."""
    seen, quality = recipe.observation, recipe.cache.jpeg_quality
    picked = np.array([pick_frames(rig.times_s[: frame + 1], seen) for frame in moments])
    records, stacks = {}, []
    for place, camera in enumerate(seen.cameras):
        first = place * len(rig.times_s)
        shown = (np.union1d(picked, future) if camera == "front" else np.unique(picked)).tolist()
        for index, frame in zip(shown, rig.frames(shown, camera), strict=True):
            records[f"frame/{first + index}"] = encode_frame(resize_frame(frame, seen), quality)
        stacks.append(first + picked)
    return records, np.hstack(stacks)


def _brakes_or_crawls(drive: Drive, now_s: float) -> bool:
    speed, later = drive.speed_at(now_s), drive.speed_at(now_s + _BRAKING_WINDOW_S)
    return speed - later > _BRAKING_LOSS or speed < _CRAWLING_SPEED
