"""Turns one log into one store."""

from collections.abc import Mapping, Sequence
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

    store = StoreWriter(recipe.observation, recipe.labels, recipe.cache.jpeg_quality)
    store.add(drive, footage, moments)
    about_the_log = {"rejected_samples": dict(rejected), "footprint": Footprint.of(drive)}
    return store.write(out).model_copy(update=about_the_log)


class StoreWriter:
    """Gathers the samples of one store, from one drive or from several."""

    def __init__(
        self, observation: ObservationConfig, labels: LabelConfig, jpeg_quality: int
    ) -> None:
        self._seen, self._labels, self._quality = observation, labels, jpeg_quality
        self._records: dict[str, bytes] = {}
        self._summary = LogSummary(ends_before_s=list(labels.future_s))
        self._next_frame = 0

    def add(
        self,
        drive: Drive,
        footage: Rig,
        moments: Sequence[int],
        relabelled: Sequence[Mapping[str, Array]] = (),
    ) -> None:
        """`moments` are frames. `relabelled` has, for each, labels that replace the drive's."""
        summary, clips = self._summary, pick_clips(footage.times_s, moments, self._labels.future_s)
        unseen_s = np.compress((clips == NO_FRAME).all(axis=0), self._labels.future_s)
        summary.ends_before_s = [one for one in summary.ends_before_s if one in unseen_s]
        summary.rendered |= footage.rendered
        summary.has_map &= drive.road is not None
        stacks, clips = self._add_frames(footage, moments, clips)
        labeller, times_s = Labeller(drive, self._labels), footage.times_s[moments].tolist()
        motion, poses = labeller.motion(np.array(times_s)), drive.poses_at(times_s)
        for row, (now_s, pose) in enumerate(zip(times_s, poses, strict=True)):
            boxes, speed = drive.traffic.at(now_s), drive.speed_at(now_s)
            progress_m = drive.progress_at(now_s)
            arrays = {name: labels[row] for name, labels in motion.items()} | {
                "frames": stacks[row],
                "clip": clips[row],
                "speed": np.array(speed),
                "history": ego_history(drive.trail_before(now_s), now_s, pose, speed),
                "target_points": target_points(drive.route, progress_m, pose, self._seen),
                "boxes": labeller.boxes(pose, boxes),
                "has_boxes": np.array(boxes is not None),
                "has_map": np.array(drive.road is not None),
                **(relabelled[row] if relabelled else {}),
            }
            semantics = labeller.semantics(pose, boxes)
            self._records |= encode_sample(len(summary.times_s), semantics, arrays)
            summary.times_s.append(now_s)
            summary.route_left_m.append(round(drive.route.length_m - progress_m, 1))
            summary.braking.append(_brakes_or_crawls(drive, now_s))

    def write(self, out: Path) -> LogSummary:
        write_database(out, self._records)
        return self._summary

    def _add_frames(self, rig: Rig, moments: Sequence[int], clips: Array) -> tuple[Array, Array]:
        """Returns the numbers in the store of each sample's views (M, views) and clip (M, F)."""
        picked = np.array([pick_frames(rig.times_s[: frame + 1], self._seen) for frame in moments])
        firsts = {}
        for camera in self._seen.cameras:
            firsts[camera], self._next_frame = self._next_frame, self._next_frame + len(rig.times_s)
            future = clips[clips != NO_FRAME] if camera == "front" else picked
            shown = np.union1d(picked, future).tolist()
            for index, frame in zip(shown, rig.frames(shown, camera), strict=True):
                jpeg = encode_frame(resize_frame(frame, self._seen), self._quality)
                self._records[f"frame/{firsts[camera] + index}"] = jpeg
        stacks = np.hstack([first + picked for first in firsts.values()])
        return stacks, np.where(clips == NO_FRAME, NO_FRAME, firsts["front"] + clips)


def _brakes_or_crawls(drive: Drive, now_s: float) -> bool:
    speed, later = drive.speed_at(now_s), drive.speed_at(now_s + _BRAKING_WINDOW_S)
    return speed - later > _BRAKING_LOSS or speed < _CRAWLING_SPEED
