"""Asks for the next seconds of video at recorded moments."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from roadworks.benchmarks.benchmark import Measure
from roadworks.benchmarks.moments import Moment
from roadworks.benchmarks.video.config import VideoBenchmarkConfig
from roadworks.benchmarks.video.features import NetworkFeatures, Thumbnails
from roadworks.cache.clips import pick_clips
from roadworks.cache.database import NO_FRAME
from roadworks.logs.log import Log
from roadworks.logs.moments import Window, choose_moments
from roadworks.scene.geometry import Array
from roadworks.scoring.video import frechet_distance, psnr_db
from roadworks.sim.vehicle import STEP_S
from roadworks.sim.video import write_video

_AT_ONCE = 4
_SHOWN_HEIGHT_PX, _GAP_PX = 192, 8

Forecaster = Callable[[Sequence[Moment]], Array]
"""From M moments of one log to their next frames, (M, F, H, W, 3) uint8 RGB."""


class VideoBenchmark(Measure):
    scorer, metric, higher_is_better = "video/1", "psnr_db", True
    config: VideoBenchmarkConfig
    scenes: dict[str, tuple[Moment, list[int]]]
    """Each moment, and its frames: now, then the future."""

    def add(self, log: Log) -> None:
        drive, footage, config = log.drive, log.footage(self.missing_camera), self.config
        future_s = [config.frame_s * (index + 1) for index in range(config.frames)]
        window = Window(config.past_s, future_s[-1], future_s[-1])
        starts, rejected = choose_moments(drive, footage.times_s, config.rate_hz, window)
        futures = pick_clips(footage.times_s, starts, future_s).tolist() if starts else []
        clips = [[now, *future] for now, future in zip(starts, futures, strict=True)]
        scenes = [(Moment(drive, footage, clip[0]), clip) for clip in clips if NO_FRAME not in clip]
        rejected["a frame is missing"] += len(clips) - len(scenes)
        earliest = [moment.earlier(config.past_s).frame for moment, _ in scenes]
        footage.check([*earliest, *(frame for _, clip in scenes for frame in clip)])
        self.left_out += rejected
        self.scenes |= {moment.name: (moment, clip) for moment, clip in scenes}

    def last_frame(self, moments: Sequence[Moment]) -> Array:
        """The control: a `Forecaster` for which nothing moves."""
        stills = [self._pictures(moment, [moment.frame]) for moment in moments]
        return np.repeat(stills, self.config.frames, axis=1)

    def table(
        self,
        forecast: Forecaster,
        features: Thumbnails | NetworkFeatures,
        folder: Path | None = None,
    ) -> pd.DataFrame:
        """A row for each clip. A Fréchet distance is of all clips, and the same in each row.

        A few videos go into `folder`.
        """
        shown = np.random.default_rng(0).permutation(list(self.scenes))[: self.config.videos]
        rows: list[dict[str, Any]] = []
        embedded = []
        for moment, clips in self._clips(forecast):
            row: dict[str, Any] = moment.columns | {
                self.metric: psnr_db(*clips[:, 1:]),
                "rollout": 0,
            }
            if folder and moment.name in shown:
                row["video"] = file = f"clip-{len(rows)}.mp4"
                write_video(self._side_by_side(*clips), folder / file)
            rows.append(row)
            embedded.append([features(clip) for clip in clips])
        return pd.DataFrame(rows).assign(**_distances(np.array(embedded), features.name))

    def stretch_s(self, scene: str) -> tuple[float, float]:
        now_s = self.scenes[scene][0].time_s
        return now_s, now_s + self.config.frames * self.config.frame_s

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        return {name: table[name].mean() for name in table if name.startswith("frechet_")}

    def _clips(self, forecast: Forecaster) -> Iterator[tuple[Moment, Array]]:
        """The recorded and the generated clip, (2, 1 + F, H, W, 3). Both start with now."""
        for _, of_log in groupby(self.scenes.values(), key=lambda scene: scene[0].drive.name):
            scenes = list(of_log)
            for start in range(0, len(scenes), _AT_ONCE):
                moments, clips = zip(*scenes[start : start + _AT_ONCE], strict=True)
                for moment, clip, future in zip(moments, clips, forecast(moments), strict=True):
                    recorded = self._pictures(moment, clip)
                    yield moment, np.stack([recorded, np.concatenate([recorded[:1], future])])

    def _pictures(self, moment: Moment, frames: Sequence[int]) -> Array:
        size = self.config.size.width_px, self.config.size.height_px
        return np.stack([cv2.resize(image, size) for image in moment.footage.frames(frames)])

    def _side_by_side(self, recorded: Array, generated: Array) -> list[Array]:
        height_px, width_px = recorded.shape[1:3]
        size = 2 * round(_SHOWN_HEIGHT_PX * width_px / height_px / 2), _SHOWN_HEIGHT_PX
        gap = np.full((_SHOWN_HEIGHT_PX, _GAP_PX, 3), 255, np.uint8)
        pairs = [
            np.hstack([cv2.resize(left, size), gap, cv2.resize(right, size)])
            for left, right in zip(recorded, generated, strict=True)
        ]
        played_s = np.arange(STEP_S / 2, len(pairs) * self.config.frame_s, STEP_S)
        return [pairs[int(time_s / self.config.frame_s)] for time_s in played_s]


def _distances(embedded: Array, features: str) -> dict[str, float]:
    """From (clips, recorded and generated, 1 + F, D). A clip is its mean, and its mean change."""
    sides = embedded.swapaxes(0, 1)
    frames, changes = sides[:, :, 1:], np.abs(np.diff(sides, axis=2))
    clips = np.concatenate([frames.mean(axis=2), changes.mean(axis=2)], axis=-1)
    return {
        f"frechet_frames_{features}": frechet_distance(*frames.reshape(2, -1, frames.shape[-1])),
        f"frechet_clips_{features}": frechet_distance(*clips),
    }
